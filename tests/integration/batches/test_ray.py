"""A batch on a real Ray cluster of two nodes on loopback, one of which is killed midway."""

import pytest
from support.builders import layer, saved, tree_of, weights

import converter
from converter.batches.record import NAME

pytestmark = pytest.mark.integration


def test_a_node_that_dies_costs_no_item(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on Linux too: loopback only
    monkeypatch.setenv("RAY_health_check_period_ms", "500")
    from ray.cluster_utils import Cluster

    for number in range(60):
        saved(tmp_path, weights(layer("a", 900, 800), number), f"runs/{number}.pt")
    (tmp_path / "runs" / "bad.pt").write_text("<html>")
    converter.batch(tmp_path / "runs", tmp_path / "calm", "npz")
    # Ray takes a node's word for its GPUs, so their sharing out can be tested without one.
    node = {
        "num_cpus": 2,
        "num_gpus": 1,
        "object_store_memory": 80 << 20,
        "node_ip_address": "127.0.0.1",
    }
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        doomed, held = [cluster.add_node(**node)], []

        def progress(done, total):
            import ray

            held.append(2 - ray.available_resources().get("GPU", 0) if ray.is_initialized() else 0)
            if doomed and done > total // 4:
                cluster.remove_node(doomed.pop(), allow_graceful=False)

        report = converter.batch(
            tmp_path / "runs",
            tmp_path / "out",
            "npz",
            ray=cluster.address,
            progress=progress,
            verify=True,
        )
    finally:
        cluster.shutdown()
    assert report.counts == {"done": 60, "skipped": 0, "failed": 1}, str(report)
    assert not doomed and max(held) > 0
    assert {**tree_of(tmp_path / "out"), NAME: b""} == {**tree_of(tmp_path / "calm"), NAME: b""}
    assert not list(tmp_path.rglob(".weightferry-partial*"))
