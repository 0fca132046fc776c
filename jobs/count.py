"""Tokenise, choose the vocabulary and count n-grams: RECIPE --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.count)
