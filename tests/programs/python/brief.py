"""Lives for the given seconds of CPU time, and imports nothing from a file."""

import sys
import time


class Errand:
    def run(self, seconds):
        while time.process_time() < seconds:
            sum(range(20000))


def main():
    Errand().run(time.process_time() + float(sys.argv[1]))


main()
