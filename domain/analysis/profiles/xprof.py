"""XProf 2.24.4's Megascale Stats tables, reproduced exactly, including their quirks."""

from collections.abc import Iterable, Mapping
from typing import Any

from .combining import by_name, combined
from .summary import HostSummary, Row

ALL_HOSTS = "ALL_HOSTS"
NO_SLACK_GBPS = 2_147_483_647.0

Tables = dict[str, list[dict[str, Any]]]


def xprof_tables(hosts: Mapping[str, HostSummary]) -> Tables:
    qualifies = all(summary.has_marker for summary in hosts.values())
    rows = {
        host: [row for core in summary.cores if qualifies and core.core == 0 for row in core.rows]
        for host, summary in hosts.items()
    }
    named = by_name(row for each in rows.values() for row in each)
    overall = [combined(each, dilute_host_stall=True) for each in named.values()]
    return {ALL_HOSTS: _table(overall)} | {host: _table(each) for host, each in rows.items()}


def bytes_text(count: int) -> str:
    if count < 1_024:
        return f"{count}B"
    unit = 0
    while count >= 2**20 and unit < 5:
        count, unit = count // 1_024, unit + 1
    return f"{count / 1_024:.{2 if unit else 1}f}{'KMGTPE'[unit]}"


def _table(rows: Iterable[Row]) -> list[dict[str, Any]]:
    return [
        {
            "rendezvous_name": row.name,
            "recv_op_name": row.recv_op,
            "send_op_name": row.send_op,
            "transfer_type": row.transfer_type,
            "slack_time": row.times.slack / 1e3,
            "host_stall": "-" if row.host_stall_us is None else f"{row.host_stall_us / 1e3:g}",
            "observed_duration": row.times.observed / 1e3,
            "send_stall": row.times.send / 1e3,
            "send_done_stall": row.times.send_done / 1e3,
            "recv_stall": row.times.recv / 1e3,
            "recv_done_stall": row.times.recv_done / 1e3,
            "stall_duration": row.times.stall / 1e3,
            "total_stall": row.total_stall_us / 1e3,
            "occurrences": float(row.occurrences),
            "net_tx_bytes": float(row.bytes),
            "net_tx_bytes_text": bytes_text(row.bytes),
            "required_bandwidth": NO_SLACK_GBPS if row.required_gbps is None else row.required_gbps,
        }
        for row in sorted(rows, key=lambda row: row.name)
    ]
