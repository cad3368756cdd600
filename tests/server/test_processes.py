"""The real command, in processes of its own."""

import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import psutil

import ripplerec as rr
from ripplerec import cli

# Python runs this at start-up. The kill lands halfway through loading the second generation.
DIE_IN_RELOAD = """
import os, signal, sys

def die(event, arguments):
    if event == "open" and "generations/2/3." in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
"""


def write_until_killed(server, sender, acknowledged):
    with server.client() as client:
        for number in count():
            ids = [f"{sender}-{number}-{part}" for part in range(3)]
            events = [{"user": sender, "item": "P001", "event_id": key} for key in ids]
            try:
                client.post("/events", json=events).raise_for_status()
            except httpx.TransportError:
                return
            acknowledged += ids


def test_kill_9_during_writes_and_during_a_reload_loses_nothing(model, running, eventually):
    acknowledged, fitted = [], rr.load(model).info()["events"]
    (model.parent / "sitecustomize.py").write_text(DIE_IN_RELOAD)

    for moment, environment in [("write", {}), ("reload", {"PYTHONPATH": str(model.parent)})]:
        with ThreadPoolExecutor(3) as pool, running("serve", model, **environment) as server:
            senders, enough = [f"{moment}{n}" for n in range(3)], len(acknowledged) + 60
            writers = [pool.submit(write_until_killed, server, s, acknowledged) for s in senders]
            eventually(lambda enough=enough: len(acknowledged) >= enough)
            if moment == "write":
                server.kill()
            else:
                rr.load(model, live=True).refit()
            assert server.process.wait(60) == -signal.SIGKILL
        assert [writer.exception() for writer in writers] == [None] * 3

    logged = rr.logged_events(model)["event_id"]
    assert set(logged) >= set(acknowledged)
    assert logged.is_unique().all() and len(logged) % 3 == 0  # No request was half written.
    with running("serve", model) as server, server.client() as client:
        info = client.get("/info").json()
        assert (info["generation"], info["events"]) == (2, fitted + len(logged))
        retry = [{"user": "write0", "item": "P001", "event_id": acknowledged[0]}]
        assert client.post("/events", json=retry).json()["duplicates"] == 1

        client.post("/events", json=[{"user": "a%2Fb/c", "item": "P001"}])  # decoded only once
        assert client.get("/users/a%252Fb%2Fc/history").json()["total"] == 1

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        assert "Traceback" not in server.log


def test_workers_share_events_arrays_metrics_and_new_models(model, shop, running, eventually):
    token = {"Authorization": "Bearer hush-hush"}
    arguments = "serve", model, "--workers", 2, "--access-log"
    with running(*arguments, RIPPLEREC_TOKEN="hush-hush") as server:
        assert server.log.partition("Serving")[0].count("startup complete") == 2
        children = psutil.Process(server.process.pid).children()
        workers = [p for p in children if any(".npy" in m.path for m in p.memory_maps())]
        assert len(workers) == 2  # Both have mapped the arrays.

        # While one worker is paused, the other must accept the connection.
        clients = [server.client(headers=token) for _ in workers]
        for client, paused in zip(clients, workers, strict=True):
            paused.suspend()
            eventually(lambda paused=paused: paused.status() == psutil.STATUS_STOPPED)
            client.get("/health")
            paused.resume()

        for writer, reader in [clients, clients[::-1]] * 5:
            best = reader.get("/users/C003/recommendations").json()["items"][0]["item"]
            writer.post("/events", json=[{"user": "C003", "item": best}])
            after = reader.get("/users/C003/recommendations").json()["items"]
            assert best not in [item["item"] for item in after]
        counted = 'ripplerec_requests_total{route="add_events",status="200"} 10.0'
        eventually(lambda: counted in clients[0].get("/metrics").text)

        replaced = threading.Event()

        def read_throughout(client):
            statuses = set()
            while not replaced.wait(0.002):
                statuses.add(client.get("/users/C001/recommendations").status_code)
            return statuses

        with ThreadPoolExecutor(2) as pool:
            seen = pool.map(read_throughout, clients)
            try:
                rr.fit(shop, "probs", onto=model)
                for client in clients:
                    eventually(lambda c=client: c.get("/health").json()["model"] == "probs")
            finally:
                replaced.set()
        assert list(seen) == [{200}, {200}]

        clients[0].get("/items?token=hush-hush")
        eventually(lambda: "GET search_items 422" in server.log)
        assert "hush-hush" not in server.log and "C003" not in server.log

        server.process.kill()  # The workers must not stay behind and keep the port.
        eventually(lambda: server.log.count("Finished server process") == 2)


def test_a_port_in_use_gets_one_line(model, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli.run(["serve", str(model), "--port", str(taken.getsockname()[1])]) == 1
    assert re.fullmatch(r"Error: Cannot listen on .* in use\.\n", capsys.readouterr().err)


def test_the_demo_opens_the_explorer_and_tidies_up(running, eventually, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    with running("demo", "--serve", BROWSER=str(browser)) as server, server.client() as client:
        assert eventually(lambda: opened.exists() and opened.read_text()) == f"{server.url}/\n"
        assert "<title>ripplerec explorer" in client.get("/").text
        assert client.get("/health").json()["model"] == "blend"
        server.process.terminate()
        server.process.wait(60)
        assert not Path(re.search(r"Serving (\S+)", server.log)[1]).exists()
