"""The whole build: RECIPE -o DIR --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.build)
