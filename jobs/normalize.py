"""Read, deduplicate, normalise and translate every source: RECIPE --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.normalize)
