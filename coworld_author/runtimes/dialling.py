"""Sees which outside addresses a container dials. An internal network drops those calls without a word."""

import asyncio
import contextlib
import ipaddress
from pathlib import Path

_POLL_SECONDS = 0.4
_UNANSWERED = "02"  # SYN_SENT


async def watch_dialling(pid: int, subnet: str, dialled: list[str]) -> None:
    """Add each address to `dialled` for as long as the process lives. Its `/proc` folder is open to every user."""
    tables, inside, opened = Path(f"/proc/{pid}/net"), ipaddress.ip_network(subnet), 0
    with contextlib.suppress(OSError, LookupError):
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            names, values = (line.split() for line in (tables / "snmp").read_text().splitlines() if line[:4] == "Tcp:")
            before, opened = opened, int(values[names.index("ActiveOpens")])
            # The table of sockets is slow to read, so it is read only after a new call.
            for row in (tables / "tcp").read_text().splitlines()[1:] if opened != before else ():
                _, _, remote, state, *_ = row.split()
                address = ipaddress.ip_address(bytes.fromhex(remote[:8])[::-1])
                if state == _UNANSWERED and not (address in inside or address.is_loopback or str(address) in dialled):
                    dialled.append(str(address))
