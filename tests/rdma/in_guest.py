"""perftest's tests on Soft-RoCE. tests/rdma/run starts them in a guest."""

import signal
import unittest

from sides import FAKES, KINDS, Sides, rows_of

TESTS = [f"{verb}_{measure}" for measure in ("bw", "lat") for verb in ("write", "read", "send", "atomic")]
PEER_MEMORY = {"LD_PRELOAD": str(FAKES / "libfake_peer_memory.so")}


class OnSoftRoce(Sides):
    address = "192.0.2.1"

    def staying(self, server: str, clients: list[str], variables: dict[str, str]) -> None:
        _, port = self.serve(f"{server} --stay", variables)
        for words in clients:
            with self.subTest(words):
                done = self.finish(self.start(words, "-p", port, self.address, variables=variables))
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertIn("Data validation : ON", done.stdout)
                self.assertGreater(rows_of(done.stdout)[-1][-1], 0)

    def test_two_cuprums_on_host_memory(self) -> None:
        self.staying("write_bw", [f"{test} -n 20 {way}" for test in TESTS for way in ("", "-R")], {})

    def test_two_cuprums_on_each_kind(self) -> None:
        for kind in KINDS:
            memory = f"--use_cuda --cuda_mem_type {kind}"
            variables = {"device": PEER_MEMORY, "managed": {"LD_PRELOAD": str(FAKES / "libfake_direct_access.so")}}.get(kind, {})
            self.staying(f"write_bw {memory}", [f"{test} -n 10 {way} {memory}" for test in TESTS for way in ("", "-R")], variables)

    def test_the_flags(self) -> None:
        bandwidth = ["write_bw -b -q 3 -l 4 -s 100 --report-both", "read_bw -b -q 2 -o 2 -s 65 -Q 7 -t 9", "atomic_bw -q 2 -A CMP_AND_SWAP", "atomic_bw -b -D 1 -t 8", "write_bw -D 1 -t 4 -R -T 32 -q 2 -x 1 -m 4096"]
        bandwidth += ["write_bw --write_with_imm -b -s 64 -I 64", "write_bw -c UC -s 1K -m 1024 -x 1 --tclass 4 -S 1", "send_bw -c UD -a", "send_bw -c UC -b -s 9", "send_bw -e -r 8 -s 1K -u 12 -N --perform_warm_up", "send_bw -b -D 1 -s 1K"]
        latency = ["write_lat -s 1 --perform_warm_up", "write_lat -D 1", "write_lat -c UC -s 5000", "write_lat --write_with_imm -e", "send_lat -c UD -d rxe0 -i 1", "read_lat -D 1", "atomic_lat -e"]
        self.staying("write_bw", [f"{words} -n 40" for words in bandwidth + latency], {})
        self.assertEqual(len(self.rows("read_bw", "read_bw -a -n 5")), 23)
        self.assertEqual(self.report("write_bw -z", "write_bw -z -n 5")["test_info"]["Data_ex_method"], "rdma_cm")
        found = self.report("write_bw", "write_bw -n 300 -s 4K -t 8")["results"]
        self.assertGreaterEqual(found["BW_peak"], found["BW_average"] * 0.999)

    def test_with_perftest_in_both_roles(self) -> None:
        for words in [*TESTS, "write_bw -b -q 2", "send_bw -b -s 1K", "send_bw -c UD -a", "read_bw -b -s 64 -D 1 -f 0"]:
            ours, theirs = f"{words} -n 20", f"ib_{words} -F {'' if '-D' in words else '-n 20'}"
            for server, client in (ours, theirs), (theirs, ours):
                with self.subTest(f"{server} serves {client}"):
                    sides = self.passes(server, client)
                    self.assertGreater(rows_of(sides[1].stdout)[-1][1], 0)
                    if words in ("write_bw", "read_bw", "atomic_bw"):
                        self.assertEqual(rows_of(sides[0].stdout), rows_of(sides[1].stdout))

    def test_memory_is_registered_as_it_can_be_or_the_cause_is_named(self) -> None:
        found = self.report("write_bw --use_cuda", "write_lat --use_cuda --odp -n 5", PEER_MEMORY)["test_info"]
        self.assertEqual((found["Registration"], found["test"], found["Max_inline_data"]), ("peer memory", "RDMA_Write_imm_Latency_Test", 0))
        for client, words in [
            ("--use_cuda", "cannot register device memory. As peer memory"),
            ("--use_cuda --use_cuda_dmabuf", "Without --use_cuda_dmabuf, peer memory is tried too"),
            ("--use_cuda --cuda_mem_type managed", "managed memory needs --odp"),
            ("--use_cuda --cuda_mem_type managed --odp", "probably lacks on-demand paging"),
            ("--use_hugepages", "Reserve huge pages"),
            ("-x 9", "has no GID 9"),
        ]:
            self.both_say(words, self.both("write_bw", f"write_bw {client}"))
        self.assertIn("freeing the buffer", self.passes("write_bw", "write_bw -a -n 5 --use_cuda --cuda_mem_type 4 --cuda_force_invalidation 3")[1].stderr)

    def test_a_failed_message_is_explained_on_both_sides(self) -> None:
        self.both_say("buffer is smaller than the message", self.both("write_bw", "write_bw", on_server={**PEER_MEMORY, "FAKE_SHORT_REGION": "1"}))

    def test_a_one_sided_test_goes_on_until_it_is_interrupted_and_hears_the_server(self) -> None:
        for stopped in range(2):
            server, port = self.serve("write_bw")
            client = self.start(f"write_bw -c UC -s 64 --run_infinitely -D 1 --output message_rate -p {port} {self.address}")
            self.assertGreater(float(next(client.stdout or iter(""))), 0)
            (client, server)[stopped].send_signal(signal.SIGINT)
            done = self.finish(client)
            self.assertEqual((done.returncode, "the server failed" in done.stderr), (stopped, bool(stopped)), done.stderr)

    def test_a_client_that_stops_ends_a_one_sided_test(self) -> None:
        server, port = self.serve("write_bw --timeout 2")
        client = self.start(f"write_bw -D 60 -s 64 -p {port} {self.address}")
        next(line for line in client.stdout or [] if "#bytes" in line)
        client.send_signal(signal.SIGSTOP)
        self.assertIn("the client has stalled", self.finish(server).stderr)


if __name__ == "__main__":
    unittest.main()
