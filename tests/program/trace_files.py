"""Writes simulated processes in the profilers' own layouts."""

import json
import sqlite3
from contextlib import closing

from cuda_model import DEFAULT, EPOCH, UPLOAD

PREFIX = "CUPTI_ACTIVITY_KIND_"
CALLBACKS = {
    "cudaMemcpy": 31,
    "cudaMemcpyAsync": 41,
    "cudaStreamSynchronize": 131,
    "cudaEventRecord": 135,
    "cudaEventSynchronize": 137,
    "cudaStreamWaitEvent": 147,
    "cudaDeviceSynchronize": 165,
    "cudaLaunchKernel": 211,
}
WAITS = {
    "cudaEventSynchronize": (1, "Event Sync"),
    "cudaStreamWaitEvent": (2, "Stream Wait Event"),
    "cudaStreamSynchronize": (3, "Stream Sync"),
    "cudaDeviceSynchronize": (4, "Context Sync"),
}


class Tables(dict):
    def __init__(self, strings, key):
        super().__init__({strings: []})
        self.strings, self.key, self.ids = strings, key, {}

    def add(self, table, **row):
        self.setdefault(table, []).append(row)

    def string(self, text):
        if text not in self.ids:
            self.ids[text] = len(self.ids) + 1
            self.add(self.strings, value=text, **{self.key: self.ids[text]})
        return self.ids[text]

    def save(self, path, rng=None):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA page_size = 512")
            for table, rows in self.items():
                database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"
                ordered = rng.sample(rows, len(rows)) if rng else rows
                database.executemany(insert, [list(row.values()) for row in ordered])
        return path


def add_device_side(tables, process, is_nvprof):
    origin, pageable = (EPOCH, 1) if is_nvprof else (0, 0)
    owner = {"contextId": process.pid // 100} | (
        {} if is_nvprof else {"globalPid": process.pid << 24}
    )
    for work in process.work:
        row = owner | {"start": origin + work.start, "end": origin + work.end, "deviceId": 0}
        row |= {"streamId": work.stream, "correlationId": work.correlation}
        if not work.direction:
            table, column = (
                ("CONCURRENT_KERNEL", "name") if is_nvprof else ("KERNEL", "demangledName")
            )
            tables.add(PREFIX + table, **row, **{column: tables.string(work.name)})
            continue
        kinds = [pageable + (not work.is_pageable), pageable + 2]
        source, target = kinds if work.direction == UPLOAD else kinds[::-1]
        row |= {
            "copyKind": work.direction,
            "bytes": work.size,
            "srcKind": source,
            "dstKind": target,
        }
        tables.add(PREFIX + "MEMCPY", **row)
    kind, event = ("type", "cudaEventId") if is_nvprof else ("syncType", "eventId")
    for call in process.calls:
        stream = call.stream or (-1 if is_nvprof else 2**32 - 1)
        row = owner | {"correlationId": call.correlation, "streamId": stream}
        handle = call.event.handle if call.event else 0
        if call.name == "cudaEventRecord":
            tables.add(PREFIX + "CUDA_EVENT", **row, eventId=handle)
        elif call.name in WAITS:
            tables.add(
                PREFIX + "SYNCHRONIZATION", **row, **{kind: WAITS[call.name][0], event: handle}
            )


def nvprof_tables(*processes, gpu="Xavier"):
    tables = Tables("StringTable", "_id_")
    tables.add("Version", version=11)
    tables.add(PREFIX + "DEVICE", id=0, name=tables.string(gpu), uuid=gpu.encode().ljust(16))
    for process in processes:
        context = process.pid // 100
        tables.add(PREFIX + "CONTEXT", contextId=context, deviceId=0, nullStreamId=7)
        for stream, kind in process.streams.items():
            if kind != DEFAULT:
                tables.add(PREFIX + "STREAM", contextId=context, streamId=stream, flag=kind)
        for call in process.calls:
            row = {
                "cbid": CALLBACKS[call.name],
                "start": EPOCH + call.start,
                "end": EPOCH + call.end,
            }
            row |= {"processId": process.pid, "threadId": -5, "correlationId": call.correlation}
            tables.add(PREFIX + "RUNTIME", **row)
        add_device_side(tables, process, is_nvprof=True)
    return tables


def nsight_tables(*processes):
    tables = Tables("StringIds", "id")
    tables.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=EPOCH)
    for process in processes:
        for stream, kind in process.streams.items():
            owner = {"processId": process.pid, "contextId": process.pid // 100}
            tables.add("TARGET_INFO_CUDA_STREAM", **owner, streamId=stream, flag=kind)
        for call in process.calls:
            row = {"start": call.start, "end": call.end, "globalTid": (process.pid << 24) + 9}
            row |= {
                "correlationId": call.correlation,
                "nameId": tables.string(call.name + "_v3020"),
            }
            tables.add(PREFIX + "RUNTIME", **row)
        add_device_side(tables, process, is_nvprof=False)
    return tables


def copy_name(work):
    host = "Pageable" if work.is_pageable else "Pinned"
    return f"HtoD ({host} -> Device)" if work.direction == UPLOAD else f"DtoH (Device -> {host})"


def kineto_events(process, year=2024, has_waits=True):
    names = (
        ("Runtime", "Kernel", "Memcpy") if year < 2022 else ("cuda_runtime", "kernel", "gpu_memcpy")
    )

    def event(category, name, span, pid, **arguments):
        times = {"ts": span.start / 1000, "dur": (span.end - span.start) / 1000}
        arguments["correlation"] = span.correlation
        return {"ph": "X", "cat": category, "name": name, "pid": pid, **times, "args": arguments}

    for call in process.calls:
        yield event(names[0], call.name, call, process.pid)
        if has_waits and call.name in WAITS:
            target = {"stream": call.stream or -1, "device": 0}
            if call.event:
                target["wait_on_stream"] = call.event.stream
                target["wait_on_cuda_event_record_corr_id"] = call.event.correlation
            yield event("cuda_sync", WAITS[call.name][1], call, 0, **target)
    for work in process.work:
        kind, name = (
            (names[2], "Memcpy " + copy_name(work)) if work.direction else (names[1], work.name)
        )
        yield event(kind, name, work, 0, device=0, stream=work.stream, bytes=work.size)


def kineto(process, indent=None, **options):
    events = list(kineto_events(process, **options))
    document = {"schemaVersion": 1, "traceEvents": events, "baseTimeNanoseconds": EPOCH}
    return json.dumps(document, indent=indent)


def nvprof_trace(process, as_csv):
    """What --print-gpu-trace --print-api-trace prints. Only the CSV form has correlations."""
    headings = ["Start", "Duration", "Grid Size", "Size", "Throughput", "SrcMemType", "DstMemType"]
    headings += ["Device", "Context", "Stream", "Name"]
    rows = [(call, [""] * 8, call.name) for call in process.calls]
    for work in process.work:
        moved = [
            f"{work.size / 1024:.3f}" + "KB" * (not as_csv),
            "1.5" + "GB/s" * (not as_csv),
            "Device",
            "Pageable",
        ]
        cells = ["", *moved] if work.direction else ["(4 1 1)", "", "", "", ""]
        name = (
            f"[CUDA memcpy {copy_name(work)[:4]}]"
            if work.direction
            else f"{work.name}(float*, int) [{work.correlation}]"
        )
        rows.append((work, [*cells, "Xavier (0)", "1", str(work.stream)], name))
    lines = [
        f"=={process.pid}== Profiling application: ./darknet detect",
        f"=={process.pid}== Profiling result:",
    ]
    if as_csv:
        lines += [
            ",".join(f'"{name}"' for name in [*headings, "Correlation_ID"]),
            "ms,us,,KB,GB/s,,,,,,,",
        ]
    else:
        lines.append("  ".join(headings))
    for span, cells, name in sorted(rows, key=lambda row: row[0].start):
        start, length = span.start / 1e6, (span.end - span.start) / 1e3
        if as_csv:
            lines.append(f'{start},{length},{",".join(cells)},"{name}",{span.correlation}')
        else:
            lines.append(
                "  ".join(
                    [f"{start}ms", f"{length}us", *(f"{cell or '-':>12}" for cell in cells), name]
                )
            )
    return "\n".join(lines) + "\n"
