"""A CUDA process, simulated by the documented rules. It knows what each call truly waited for."""

from dataclasses import dataclass, field

DEFAULT, BLOCKING, NON_BLOCKING = 3, 1, 2
UPLOAD, DOWNLOAD = 1, 2
US, MS = 1000, 1000_000
EPOCH = 1_700_000_000 * 10**9


@dataclass(frozen=True)
class Work:
    name: str
    stream: int
    correlation: int
    start: int
    end: int
    direction: int = 0
    size: int = 0
    is_pageable: bool = False


@dataclass
class Call:
    name: str
    correlation: int
    start: int
    end: int
    waiting: int = 0
    copying: int = 0
    stream: int | None = None
    event: "Event | None" = None


@dataclass
class Event:
    handle: int
    stream: int
    correlation: int
    needs: frozenset


@dataclass
class Process:
    pid: int = 100
    now: int = MS
    streams: dict = field(default_factory=lambda: {7: DEFAULT})
    behind: "Process | None" = None
    calls: list = field(default_factory=list)
    work: list = field(default_factory=list)
    needs: dict = field(default_factory=dict)
    queued: int = 0

    def _call(self, name, **details):
        self.calls.append(Call(name, len(self.calls) + 1, self.now, self.now + 4 * US, **details))
        self.now += 5 * US
        return self.calls[-1]

    def _ahead_of(self, stream):
        kinds = {DEFAULT: BLOCKING, BLOCKING: DEFAULT}
        held = [
            other for other, kind in self.streams.items() if kind == kinds.get(self.streams[stream])
        ]
        return frozenset().union(*(self.needs.get(each, ()) for each in [stream, *held]))

    def _queue(self, call, stream, name, length, *copy):
        ahead = self._ahead_of(stream)
        ready = start = max([call.start + 6 * US, *(work.end + US for work in ahead)])
        for other in self.behind.work if self.behind else ():
            if other.start < start + length and other.end > start:
                self.queued += other.end - max(other.start, ready)
                start = other.end
        self.work.append(Work(name, stream, call.correlation, start, start + length, *copy))
        self.needs[stream] = frozenset(w for w in ahead if w.end > self.now) | {self.work[-1]}
        return ahead

    def _block(self, call, needs, until):
        call.end = max(call.end, until + 2 * US)
        self.now = call.end + US
        reached = call.start
        for work in sorted(needs, key=lambda work: work.start):
            call.waiting += max(0, work.end - max(work.start, reached))
            reached = max(reached, work.end)

    def launch(self, name, length, stream=7):
        self._queue(self._call("cudaLaunchKernel"), stream, name, length)

    def copy(self, direction, size, length, stream=None, is_pageable=True):
        """cudaMemcpy, or with a stream cudaMemcpyAsync, which blocks only for pageable memory."""
        call = self._call("cudaMemcpy" if stream is None else "cudaMemcpyAsync")
        ahead = self._queue(call, stream or 7, "", length, direction, size, is_pageable)
        if stream is None or is_pageable:
            self._block(call, ahead, self.work[-1].end)
            call.copying = length
        return call

    def record(self, stream, handle=1):
        self.needs[stream] = self._ahead_of(stream)
        call = self._call("cudaEventRecord", stream=stream)
        call.event = Event(handle, stream, call.correlation, self.needs[stream])
        return call.event

    def wait(self, stream, event):
        self._call("cudaStreamWaitEvent", stream=stream, event=event)
        self.needs[stream] = self._ahead_of(stream) | event.needs

    def synchronise(self, stream=None, event=None):
        kind = "Event" if event else "Stream" if stream else "Device"
        call = self._call(f"cuda{kind}Synchronize", stream=stream, event=event)
        needs = event.needs if event else self._ahead_of(stream) if stream else self.work
        self._block(call, needs, max((work.end for work in needs), default=0))
        return call


def detector(frames=5, slowness=1.0, pid=100):
    """A frame goes up, kernels are queued, and the result is fetched with cudaMemcpy."""
    process = Process(pid)
    for _ in range(frames):
        process.copy(UPLOAD, 2 << 20, int(100 * US * slowness))
        for _ in range(20):
            process.launch("_Z6im2colPf", int(MS * slowness))
            process.launch("_Z5sgemmILi128EEvPf", int(4 * MS * slowness))
        process.copy(DOWNLOAD, 1 << 20, int(60 * US * slowness))
        process.now += int(20 * MS * slowness)
    return process


def localiser(behind, slowness=1.0):
    process = Process(200, now=int(10 * MS * slowness), behind=behind)
    while process.now < behind.work[-1].start:
        process.launch("match_points", int(2 * MS * slowness))
        process.synchronise()
        process.now += int(37 * MS * slowness)
    return process


def random_program(rng, steps=60):
    process = Process(
        streams={7: DEFAULT, 13: BLOCKING, 14: BLOCKING, 15: NON_BLOCKING, 16: NON_BLOCKING}
    )
    events = {}
    for _ in range(steps):
        stream, choice = rng.choice(list(process.streams)), rng.random()
        event = rng.choice(list(events.values())) if events else None
        if choice < 0.5:
            process.launch(f"kernel_{stream}", rng.randrange(50, 3000) * US, stream)
        elif choice < 0.62 or not event:
            handle = rng.randrange(1, 4)
            events[handle] = process.record(stream, handle)
        elif choice < 0.76:
            process.wait(stream, event)
        elif choice < 0.88:
            process.copy(DOWNLOAD, 4096, 20 * US, rng.choice([None, stream]))
        else:
            process.synchronise(**rng.choice([{}, {"stream": stream}, {"event": event}]))
    return process
