"""Three workers and two receivers, as real processes. `benchmarks.cluster` does this at length."""

import asyncio

from benchmarks.cluster import STARTS_OVER, endure, open_cluster


async def test_no_reply_is_lost_doubled_or_out_of_order(postgres, tmp_path):
    async with open_cluster(tmp_path, postgres, ["discord"], config={"chat.queue": "followup"}) as cluster:
        killed, paused, _ = cluster.workers

        async def stall():
            await asyncio.gather(cluster.kill(killed), cluster.pause(paused, 10), cluster.pause(leader, 10))
            await cluster.stage.until(lambda: STARTS_OVER in paused.log and STARTS_OVER in leader.log, "both to wake")

        async def kill_leader():
            await cluster.kill(await cluster.leader())

        leader = await cluster.leader()
        report = await endure(cluster, [stall, kill_leader, cluster.restart_postgres])
    assert report["discord"]["asked"] > 18
    assert (report["discord"]["lost"], report["discord"]["doubled"], report["chats_out_of_order"]) == (0, 0, 0)
