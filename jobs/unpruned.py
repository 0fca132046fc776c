"""Write the whole mixture as ARPA, in parts: RECIPE -o URI --work URI"""

from lmforge.cli import jobs

if __name__ == "__main__":
    jobs.run(jobs.unpruned)
