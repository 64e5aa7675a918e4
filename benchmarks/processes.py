"""Run the command line as a subprocess, and measure its time, memory and disk usage. It requires POSIX."""

import os
import subprocess
import sys
import time

_DISK_POLL_SECONDS = 2


def measure_disk_megabytes(directory):
    fields = subprocess.run(["du", "-sk", directory], capture_output=True, text=True).stdout.split()
    return int(fields[0]) / 1024 if fields else 0


def measure_command(title, arguments, output_directory):
    """Print the seconds that `vcoseg ARGUMENTS` takes, its peak memory, and the peak size of `output_directory`."""
    command = [sys.executable, "-m", "vcoseg", *map(str, arguments)]
    start_time = poll_time = time.perf_counter()
    disk = 0
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (wait_result := os.wait4(child.pid, os.WNOHANG))[0]:
        time.sleep(0.02)
        if time.perf_counter() - poll_time > _DISK_POLL_SECONDS:
            disk, poll_time = max(disk, measure_disk_megabytes(output_directory)), time.perf_counter()
    seconds = time.perf_counter() - start_time
    if wait_result[1]:
        sys.exit(f"{command} failed")
    memory, disk = wait_result[2].ru_maxrss / 1024, max(disk, measure_disk_megabytes(output_directory))
    print(f"{title:32}{seconds:7.1f} s{memory:7.0f} MB of memory{disk:7.0f} MB of disk", flush=True)
