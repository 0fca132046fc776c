"""Estimate each source's model, and mix them: RECIPE --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.estimate)
