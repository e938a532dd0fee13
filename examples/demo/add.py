"""Usage: python add.py URL FILE TIMES locked|unlocked. Adds 1 to the number in FILE, TIMES times."""

import sys
import time

import libredlock

url, path, times, mode = sys.argv[1:]


def add_one() -> None:
    with open(path, "r+") as file:
        count = int(file.readline())
        time.sleep(0.001)
        file.seek(0)
        file.write(f"{count + 1:9d}")


client = libredlock.Client(url)
for _ in range(int(times)):
    if mode == "locked":
        with client.lock("counter", ttl=10, wait=30):
            add_one()
    else:
        add_one()
