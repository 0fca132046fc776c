"""Prune the mixture to the recipe's size: RECIPE -o FILE.arpa --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.prune)
