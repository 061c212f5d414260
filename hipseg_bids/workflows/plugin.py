"""Running a graph on this machine.

nipype's MultiProc polls between nodes, which costs more than our nodes do, and hangs when a
worker dies. This plugin waits on its workers instead, and replaces those that die.
"""

from __future__ import annotations

import heapq
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import networkx as nx
from nipype.pipeline.plugins.base import PluginBase
from nipype.pipeline.plugins.tools import report_crash

WORKER_DIED = 'the worker process died, most likely for lack of memory'


class PoolPlugin(PluginBase):
    """Takes ``n_procs``, ``memory_gb`` and ``status_callback``, as MultiProc does.

    A node that fails is reported through the callback, and only its dependants are dropped.
    """

    def run(self, graph: nx.DiGraph, config: Any, updatehash: bool = False) -> None:
        # Ranking by name finishes one scan before the next begins.
        self._nodes = list(nx.lexicographical_topological_sort(graph, lambda node: node.fullname))
        ranks = {node: rank for rank, node in enumerate(self._nodes)}
        self._graph = nx.relabel_nodes(graph, ranks)
        self._ready = sorted(rank for rank, inputs in self._graph.in_degree if not inputs)
        self._running: dict[Future[str | None], int] = {}
        self._suspects: set[int] = set()
        while self._ready:
            self._run_pool()

    def _run_pool(self) -> None:
        """Run until all is done or a worker dies, which breaks the whole pool."""
        context = multiprocessing.get_context('fork' if sys.platform == 'linux' else None)
        workers = min(self.plugin_args['n_procs'], len(self._graph))
        with ProcessPoolExecutor(workers, context, _start_worker, (self._nodes,)) as pool:
            try:
                while self._ready or self._running:
                    while self._ready and self._has_room_for(self._ready[0]):
                        self._running[pool.submit(_run_node, self._ready[0])] = self._ready[0]
                        heapq.heappop(self._ready)
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        error = future.result()
                        self._finish(self._running.pop(future), error)
            except BrokenProcessPool:
                self._requeue()
            except BaseException:
                for worker in multiprocessing.active_children():
                    worker.terminate()
                raise

    def _has_room_for(self, rank: int) -> bool:
        ranks = [*self._running.values(), rank]
        nodes = [self._nodes[each] for each in ranks]
        return len(ranks) == 1 or (
            self._suspects.isdisjoint(ranks)
            and sum(node.n_procs for node in nodes) <= self.plugin_args['n_procs']
            and sum(node.mem_gb for node in nodes) <= self.plugin_args['memory_gb']
        )

    def _requeue(self) -> None:
        """Try each interrupted node again on its own; one that dies alone is the cause."""
        for rank in self._running.values():
            if rank in self._suspects:
                self._finish(rank, WORKER_DIED)
            else:
                self._suspects.add(rank)
                heapq.heappush(self._ready, rank)
        self._running.clear()

    def _finish(self, rank: int, error: str | None) -> None:
        node = self._nodes[rank]
        if error:
            node.error = error.strip().splitlines()[-1].strip()
            report_crash(node, traceback=[error])
        else:
            successors = list(self._graph.successors(rank))
            self._graph.remove_node(rank)
            for successor in successors:
                if not self._graph.in_degree(successor):
                    heapq.heappush(self._ready, successor)
        self._status_callback(node, 'exception' if error else 'end')


_worker_nodes: list[Any] = []


def _start_worker(nodes: list[Any]) -> None:
    _worker_nodes[:] = nodes
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)  # not a bare exit, so that outside tools are ended too


def _run_node(rank: int) -> str | None:
    """Run a node, and give the traceback if it breaks."""
    try:
        _worker_nodes[rank].run()
    except Exception:
        return traceback.format_exc()
    return None
