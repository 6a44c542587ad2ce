#!/usr/bin/env python3
"""Takes each wait out of the library in turn, and checks that a test then fails on the simulator.

usage: tests/waits.py WORK_DIR
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Wait(NamedTuple):
    file: str
    text: str
    without: str
    program: str
    test: str
    variables: dict[str, str] = {}


WAITS = [
    Wait("memory/arena.c", "(use){line, donor->last_use}", "(use){line, 0}", "alloc", "scattered_*"),
    Wait("memory/growable.c", "devices_drain()", "0", "growable", "shrinking_*"),
    Wait("memory/backing.c", "CUresult result = driver_drain();", "CUresult result = 0;", "growable", "shrinking_*"),
    Wait("memory/texture.c", "device_drain(texture->device)", "0", "texture", "a_surface_in_a_struct_*"),
    Wait("stream/driver_pool.c", "stream_follow_all(stream, &freed->resource.uses)", "0", "pool", "another_streams_*"),
    Wait("share/dlpack.c", "stream_follow(consumer, uses_of(&uses)[i])", "0", "dlpack", "the_consumer_*"),
    Wait("share/dlpack.c", "timeline_await(uses_of(&uses)[i])", "0", "dlpack", "the_consumer_*"),
    Wait("share/dlpack.c", "devices_drain()", "0", "dlpack", "a_lent_block_*"),
    Wait("transfer/box.c", "const CUresult result = stream_drain(stream);", "const CUresult result = 0;", "pitched", "boxes_keep_*"),
    Wait("transfer/box.c", "? result : stream_drain(stream)", "? result : 0", "pitched", "boxes_keep_*"),
    Wait("transfer/box.c", "timeline_behind_host_call(stream->line)", "0", "pitched", "boxes_keep_*"),
    Wait("stream/submit.c", "stream_follow(stream, inherited)", "0", "reuse", "a_reused_block_*"),
    Wait("stream/work.c", "return cu.cuStreamWaitEvent(", "return 0 && cu.cuStreamWaitEvent(", "reuse", "when_memory_is_short_*"),
    Wait("stream/submit.c", "!uses_add(&item->touched[i]->uses, position)", "0", "reuse", "every_sort_of_use_*"),
    Wait("stream/alloc.c", "stream_follow(stream, inherited)", "0", "reuse", "a_reused_block_*"),
    Wait("stream/alloc.c", "stream_follow(stream, blocker)", "(void)0", "reuse", "when_memory_is_short_*"),
    Wait("stream/alloc.c", "timeline_await(blocker)", "(void)0", "reuse", "when_pinned_memory_is_short_*"),
    Wait("memory/cache.c", "!uses_add(uses, timeline_now(line))", "0", "reuse", "freeing_and_allocating_*"),
    Wait("memory/cache.c", "!uses_add(uses, at_home)", "0", "reuse", "freeing_and_allocating_*"),
    Wait("memory/cache.c", "uses_await(&uses)", "(void)0", "alloc", "a_dedicated_block_*"),
    Wait("memory/cache.c", "driver_drain()", "0", "reuse", "release_waits_*"),
    Wait("memory/cache.c", "uses_await(&blockers)", "(void)0", "reuse", "trim_waits_*"),
    Wait("memory/pool.c", "into->account->kind == CUPR_MEMORY_DEVICE", "1", "reuse", "pinned_memory_is_*"),
    Wait("memory/pool.c", "timeline_follows(line, uses[followed])", "1", "reuse", "every_sort_of_use_*"),
    Wait("base/retired.c", "uses_await(&pending)", "(void)0", "alloc", "cached_memory_is_never_*"),
    Wait("base/retired.c", "item->resource->uses.count &&", "0 &&", "module", "a_destroyed_module_*"),
    Wait("base/timeline.c", "find_fence(last, &found)", "0", "reuse", "a_destroyed_streams_*"),
    Wait("base/timeline.c", "cu.cuEventSynchronize(found.event)", "0", "staging", "uploads_that_lap_*"),
    Wait("base/timeline.c", "cu.cuEventQuery(oldest->event)", "0", "staging", "a_source_may_be_*"),
    Wait("stream/capture.c", "cu.cuStreamWaitEvent(stream->handle, born->reused_at, 0)", "0", "keeps", "a_capture_reuses_*"),
    Wait("graph/graph.c", "result = follow_inherited(stream, graph)", "result = 0", "keeps", "a_launch_waits_*"),
    Wait("graph/graph.c", "!follow_earlier_launches(graph)", "0", "graph", "launches_run_one_at_a_time_*"),
    Wait("base/keep.c", "uses && !uses_add_all(&held->uses, uses)", "0", "keeps", "a_graph_keeps_*"),
    Wait("memory/cache.c", "timelines_send(device)", "(void)0", "replay", "whatever_could_*"),
    Wait("stream/submit.c", "CUresult result = timeline_send(point)", "CUresult result = 0", "replay", "held_work_keeps_*"),
    Wait("transfer/staging.c", "timeline_await(dma)", "0", "staging", "uploads_that_lap_*"),
    Wait("transfer/staging.c", "timeline_query(dma)", "0", "staging", "a_source_may_be_*"),
    Wait("transfer/staging.c", "? stream_drain(stream)", "? 0", "staging", "a_copy_is_right_when_*"),
    Wait("transfer/readback.c", "!(result = stream_drain(at->stream))", "1", "staging", "a_source_may_be_*"),
    Wait("transfer/staging.c", "|| (result = stream_drain(stream))", "", "file", "a_file_goes_to_every_*", {"CUPRUM_COPY_THREADS": "0"}),
    Wait("transfer/staging.c", "&& !copy->progress[chunk % MAX_SLOTS].left", "", "staging", "a_source_may_be_*"),
    Wait("transfer/staging.c", "copy->closed < copy->opened;", "0;", "staging", "a_failure_half_way_*"),
    Wait("transfer/batch.c", "timeline_await(ring_slot_use(leased, oldest))", "0", "batch", "pieces_of_any_*"),
    Wait("transfer/batch.c", "timeline_await(ring_slot_use(leased, *chunk))", "0", "batch", "batches_that_lap_*"),
    Wait("transfer/file.c", "CHECK(stream_drain(stream),", "CHECK(0,", "file", "a_file_goes_*"),
    Wait("transfer/ring.c", "timeline_query(candidate->last)", "0", "staging", "a_copy_never_waits_*"),
    Wait("transfer/copy.c", "stream_await_host_calls(stream)", "0", "staging", "an_upload_reads_*"),
    Wait("transfer/copy.c", "(upload && timeline_behind_host_call(stream->line))", "0", "staging", "an_upload_reads_*"),
    Wait("transfer/copy.c", "*result = stream_drain(stream)", "*result = 0", "staging", "a_source_may_be_*"),
    Wait("transfer/copy.c", "result : stream_drain(stream)", "result : 0", "process", "copies_are_right_*"),
    Wait("transfer/copy.c", "CHECK(stream_drain(stream),", "CHECK(0,", "staging", "work_on_the_cpu_*"),
    Wait("transfer/copy.c", "stream_idle(stream)", "1", "copy", "a_small_copy_between_*"),
    Wait("transfer/readback.c", "return !letters;", "return 1;", "replay", "numbers_that_*"),
    Wait("transfer/staging.c", "stream_follow(beside, timeline_tick(stream->line))", "0", "batch", "large_pieces_*"),
    Wait("transfer/batch.c", "stream_await_host_calls(whole->stream)", "0", "batch", "large_pieces_*"),
    Wait("transfer/fill.c", "CHECK(stream_drain(stream),", "CHECK(0,", "staging", "work_on_the_cpu_*"),
]


def passes(work: Path, wait: Wait) -> bool:
    program = f"test_{wait.program}"
    subprocess.run(["cmake", "--build", work / "build", "-j2", "--target", program], check=True, stdout=subprocess.DEVNULL)
    environment = {**os.environ, "CUPRUM_DRIVER": "sim", **wait.variables}
    try:
        run = subprocess.run([work / "build/bin" / program, wait.test], env=environment, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        return False
    return run.returncode == 0 and b"PASSED  ] 1 test" in run.stderr


def main() -> int:
    root, work = Path(__file__).resolve().parent.parent, Path(sys.argv[1]).resolve()
    shutil.copytree(root, work / "tree", ignore=shutil.ignore_patterns(".*", "build", "build-*"), copy_function=shutil.copy, dirs_exist_ok=True)
    configure = ["cmake", "-S", work / "tree", "-B", work / "build", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS=-w", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
    broken = [wait.test for wait in {wait.test: wait for wait in WAITS}.values() if not passes(work, wait)]
    if broken:
        sys.exit(f"these fail with every wait in place: {broken}")
    unnoticed = 0
    for wait in WAITS:
        path = work / "tree/src" / wait.file
        whole = path.read_text()
        if whole.count(wait.text) != 1:
            sys.exit(f"{wait.file} has `{wait.text}` {whole.count(wait.text)} times, not once")
        path.write_text(whole.replace(wait.text, wait.without))
        if passes(work, wait):
            unnoticed += 1
            print(f"{wait.test} passes without `{wait.text}` in {wait.file}", flush=True)
        path.write_text(whole)
    print(f"waits: {len(WAITS) - unnoticed} passed, {unnoticed} failed")
    return unnoticed > 0


if __name__ == "__main__":
    sys.exit(main())
