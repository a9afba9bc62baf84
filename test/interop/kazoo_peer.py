"""kazoo's side of the protocol in peer.ts."""
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=60)
print("ready", flush=True)

locks = {}
for line in sys.stdin:
    verb, _kind, path = line.split()
    if path not in locks:
        locks[path] = client.Lock(path, "peer", extra_lock_patterns=["-lock-"])
    lock = locks[path]
    done = lock.release() if verb == "unlock" else lock.acquire(blocking=verb == "lock")
    print("yes" if done else "no", flush=True)
client.stop()
