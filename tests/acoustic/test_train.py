"""The training loop, on synthetic features that spell out their labels."""

import pytest

from lmforge.core.progress import silent

torch = pytest.importorskip("torch", reason="needs the extra `audio`")


def make_examples(seed, rename):
    from lmforge.acoustic.train import FeatureVariant, TrainingExample

    random = torch.Generator().manual_seed(seed)
    for _ in range(10):
        sounds = torch.randperm(4, generator=random)
        frames = torch.eye(4)[sounds].repeat(1, 9).repeat_interleave(8, dim=0)
        labels = [rename[sound] for sound in sounds]
        yield TrainingExample([FeatureVariant(len(frames), frames.clone)], labels)


def test_adapting_to_wrong_labels_keeps_the_starting_head():
    from lmforge.acoustic.train import adapt_head, fit_head

    train, dev = (list(make_examples(seed, [1, 2, 3, 4])) for seed in (0, 1))
    head, history = fit_head(train, dev, 5, epochs=6, pitch=False, progress=silent)
    assert history[0].error_rate > 50 and min(history).error_rate < 10

    kept, later = adapt_head(head, list(make_examples(2, [4, 3, 2, 1])), dev, 2, silent)
    assert later[0] == min(history) < min(later[1:])
    assert torch.equal(kept.exit.weight, head.exit.weight)
