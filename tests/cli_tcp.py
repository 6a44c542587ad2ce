"""perftest's tests as far as they go with no RDMA card. rdma/in_guest.py has the rest. It runs on a GPU too."""

import json
import os
import signal
import socket
import struct
import subprocess
import unittest

from command import COMMAND
from machine import SHORT_COPIES
from sides import KINDS, Sides, rows_of

SERVER, BANDWIDTH, LATENCY = (f"{test} --transport tcp" for test in ("send_bw", "send_bw", "send_lat"))
GREETING = b"6.06\0cuprum 1".ljust(16, b"\0")


def frame(contents: bytes) -> bytes:
    return b"D" + struct.pack(">H", len(contents)) + contents


class OverTcp(Sides):
    def test_each_kind_of_memory_is_sent_and_received(self) -> None:
        for index, kind in enumerate(KINDS):
            server = f"{SERVER} --use_cuda --cuda_mem_type {index}"
            found = self.report(server, f"{BANDWIDTH} --use_cuda=0 --cuda_mem_type {kind} -b -q 2 -s 100003 -n 20")
            self.assertEqual((found["test_info"]["GPU_memory"], found["test_info"]["Data_validation"], found["results"]["n_iterations"]), (kind, "ON", 40))
            self.assertRegex(found["test_info"]["GPU"], r", [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d$")
            self.assertEqual(self.rows(server, f"{LATENCY} --use_cuda 0 --cuda_mem_type {kind} -n 20")[0][:2], [2, 20])

    def test_a_gpu_is_named_in_either_dialect(self) -> None:
        address = self.json("info")["devices"][0]["pci_address"]
        for words in ("--use_cuda --cuda_use_gpu=0", f"--use_cuda_bus_id={address}", f"--use_cuda {address}", "--cuda_mem_hints 2 --cuda_mem_type 1 --use_cuda"):
            self.assertEqual(self.report(SERVER, f"{BANDWIDTH} -n 5 {words}")["test_info"]["cuda_device"], 0)

    def test_the_table_has_only_rows_and_the_json_has_every_size(self) -> None:
        server, client = self.passes(SERVER, f"{BANDWIDTH} -a -n 5 --report_gbits --out_json")
        rows, saved = rows_of(client.stdout), json.loads((self.folder / "perftest_out.json").read_text())
        self.assertEqual([row[0] for row in rows], [2**power for power in range(1, 24)])
        self.assertEqual([row["MsgSize"] for row in saved["all_results"]], [row[0] for row in rows])
        self.assertEqual((saved["results"], saved["units"]["BW_average"]), (saved["all_results"][-1], "Gb/sec"))
        self.assertAlmostEqual(saved["results"]["BW_average"], saved["results"]["MsgRate"] * 2**23 * 8 / 1e3, places=4)
        self.assertAlmostEqual(rows_of(server.stdout)[-1][3], saved["results"]["MsgRate"] * 1e6 * 8, delta=0.01)

    def test_latency_uses_every_sample(self) -> None:
        found = self.report(SERVER, f"{LATENCY} -n 50 --perform_warm_up --cpu_util")["results"]
        self.assertTrue(0 < found["t_min"] <= found["t_typical"] <= found["percentile_99"] == found["t_max"] and found["t_stdev"] > 0, found)
        self.assertIn("CPU_util", found)

    def test_a_run_may_be_by_time_or_endless(self) -> None:
        self.assertEqual([len(self.rows(SERVER, f"{test} -D 1")[0]) for test in (BANDWIDTH, LATENCY)], [5, 4])
        server, port = self.serve(SERVER)
        client = self.start(f"{BANDWIDTH} --run_infinitely -D 1 --output message_rate -p {port} {self.address}")
        assert client.stdout
        self.assertGreater(float(client.stdout.readline()), 0)
        client.send_signal(signal.SIGINT)
        self.assertEqual((self.finish(client).returncode, self.finish(server).returncode), (0, 0))

    def test_a_least_bandwidth_sets_the_exit_code(self) -> None:
        self.assertEqual([self.both(SERVER, f"{BANDWIDTH} -n 5 -w {least}")[1].returncode for least in ("0.001", "1e9")], [0, 1])

    def test_a_flag_that_does_nothing_is_named_and_each_table_has_its_headings(self) -> None:
        client = self.passes(SERVER, f"{BANDWIDTH} -n 5 -d mlx5_0 -o 3 -b --report-both")[1]
        self.assertEqual(client.stderr, "warning: -o has no effect on sends and writes\nwarning: -d has no effect with --transport tcp\n")
        self.assertEqual(client.stdout.count("#bytes"), 3)

    def test_a_link_with_perftests_name_runs_that_test(self) -> None:
        (self.folder / "ib_send_lat").symlink_to(COMMAND)
        _, port = self.serve(SERVER)
        run = subprocess.run([self.folder / "ib_send_lat", "--transport=tcp", "-F", "-n5", f"-p{port}", self.address], capture_output=True, text=True, timeout=100)
        self.assertIn("Send Latency Test", run.stdout)

    def test_each_sides_error_reaches_the_other(self) -> None:
        self.both_say("whose --max_memory is 4 MiB", self.both(f"{SERVER} --max_memory 4M", f"{BANDWIDTH} -s 2M"))
        self.both_say("whose --max_memory is 4 MiB", self.both(f"{SERVER} --max_memory 4M", f"{BANDWIDTH} -s 1 -q 10 -t 1 -n 20000"))
        self.both_say("the data arrived wrong on queue pair 0: byte 4098 of 4099", self.both(f"{SERVER} --use_cuda", f"{BANDWIDTH} -s 4099 -n 5", on_server=SHORT_COPIES))

    def test_a_staying_server_outlasts_bad_clients(self) -> None:
        server, port = self.serve(f"{SERVER} --stay --timeout 1")
        assert server.stderr
        for said, words in [
            (b"", "has stalled"),
            (b"GET / HTTP/1.1\r\n\r\n", "neither cuprum nor perftest"),
            (GREETING + b"D\xff\xff" + bytes(65535), "past the limit"),
            (GREETING + frame(b"[1]"), "not cuprum's protocol"),
            (GREETING + frame(b'{"test":"send_bw","qp":0}'), "--qp is out of range"),
            (GREETING + frame(b'{"test":"send_bw","out_json_file":"x"}'), "does not know"),
            (GREETING + b"E\0\4\x1b[2J", "the client failed: ?[2J"),
        ]:
            with socket.create_connection((self.address, port)) as connection:
                connection.sendall(said)
                self.assertIn(words, server.stderr.readline())
        for sent, words in [(signal.SIGKILL, "has closed the connection"), (signal.SIGSTOP, "has stalled")]:
            client = self.start(f"{BANDWIDTH} -D 60 -p {port} {self.address}")
            next(line for line in client.stdout or [] if "#bytes" in line)
            client.send_signal(sent)
            self.assertIn(words, server.stderr.readline())
        self.assertEqual(self.finish(self.start(f"{LATENCY} -n 5 -p {port} {self.address}")).returncode, 0)
        self.assertEqual(os.listdir(self.folder), [])

    def test_mistakes_are_refused_by_name(self) -> None:
        for words, message in [
            ("write_bw --use-srq", "--use-srq is not an option"),
            ("write_bw -O", "there is no option -O"),
            ("write_bw --odp -Oa", "there is no option -O"),
            ("write_bw --all=1", "--all=1 takes no value"),
            ("write_bw -c XRC", "must be RC, UC or UD"),
            ("write_bw -c UD", "-c UD has only the send tests"),
            ("write_bw --transport tcp", "has only send_bw and send_lat"),
            ("write_bw -a -D 5", "-a goes with neither"),
            ("write_bw -l 3 -n 10", "multiple of -l"),
            ("write_bw --cuda_mem_type 1", "need --use_cuda"),
            ("write_bw --use_cuda --cuda_mem_type 2 --cuda_mem_hints 1", "is for managed and pageable memory"),
            ("send_lat --use_cuda -I 64", "-I can't be used with device memory"),
            ("atomic_bw --odp", "does not work with atomics"),
            ("write_bw one two", "only one server"),
        ]:
            self.fails(2, message, *words.split())
        self.fails(1, "cannot write", "send_bw", "--out_json_file", self.folder / "no folder/out.json")
        with socket.socket() as unused:
            unused.bind((self.address, 0))
            self.fails(1, "Is the server running", *BANDWIDTH.split(), "--timeout=1", "-p", unused.getsockname()[1], self.address)


if __name__ == "__main__":
    unittest.main()
