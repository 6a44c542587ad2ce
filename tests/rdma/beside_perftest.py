"""Prints cuprum's bandwidth beside perftest's, taking turns. tests/rdma/run starts it in a guest. It judges nothing."""

import statistics

from in_guest import OnSoftRoce
from sides import rows_of

ROUNDS = 9
CASES = ["write_bw -n 300", "read_bw -n 300", "send_bw -n 300", "atomic_bw -n 10000", "write_bw -s 64 -n 10000"]


def main() -> None:
    sides = OnSoftRoce()
    sides.setUp()
    print(f"{'messages a second':26}{'perftest':>10}{'cuprum':>10}{'ratio':>8}")
    for case in CASES:
        rates = [[1e6 * rows_of(sides.passes(words, words)[1].stdout)[0][-1] for words in (f"ib_{case} -F -N", f"{case} -N")] for _ in range(ROUNDS)]
        rates = [each for each in rates if each[0]]  # perftest gives 0 when it fails to calibrate the emulated clock
        theirs, ours = map(statistics.median, zip(*rates))
        print(f"{case:26}{theirs:10.0f}{ours:10.0f}{statistics.median(b / a for a, b in rates):8.2f}", flush=True)
    sides.doCleanups()


if __name__ == "__main__":
    main()
