"""Rules applied one at a time to a list of words: slow, and plainly right."""


def apply_rule(rule, words, class_of):
    padded, size = ["", *words, ""], len(rule.source)

    def fits(start):
        left, right = padded[start - 1], padded[start + size]
        return (
            tuple(padded[start : start + size]) == rule.source
            and (size or class_of(left) != 0 or class_of(right) != 0)  # not an empty clause
            and rule.after in (None, left, class_of(left))
            and rule.before in (None, right, class_of(right))
        )

    starts = [start for start in range(1, len(padded) - size) if fits(start)]
    result, free = [], 0
    for start in starts:
        if start >= free:
            result += [*padded[free:start], *rule.target]
            free = start + size
    return [*result, *padded[free:]][1:-1]
