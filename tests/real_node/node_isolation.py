"""Usage: node_isolation.py COMMAND... Meanwhile no pod reaches another."""

import json
import subprocess
import sys
from contextlib import suppress

with subprocess.Popen(sys.argv[1:]) as command:
    while command.poll() is None:
        ports = subprocess.check_output(["ip", "-json", "link", "show", "type", "veth"])
        for name in (each["ifname"] for each in json.loads(ports) if "ifname" in each):
            isolate = f"ip link set {name} type bridge_slave isolated on"
            subprocess.run(isolate.split(), capture_output=True)  # it may be gone again
        with suppress(subprocess.TimeoutExpired):
            command.wait(0.1)
sys.exit(command.returncode)
