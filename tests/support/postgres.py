"""A temporary PostgreSQL server that listens only on a Unix socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


def find_binary_directory():
    paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return paths[-1].parent if paths else None


@contextmanager
def connect_to_new_server():
    # Not pytest's tmp_path, which another user cannot enter and which is too long for a socket.
    with tempfile.TemporaryDirectory() as directory:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [find_binary_directory() / name, "-D", f"{directory}/data", *arguments]
            groups = {"group": 65534, "extra_groups": []} if user else {}
            subprocess.run(command, user=user, cwd=directory, check=True, **groups)

        run_program("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "test")
        options = f"-c listen_addresses='' -c fsync=off -k {directory} -p 5432"
        run_program("pg_ctl", "-w", "-l", f"{directory}/log", "-o", options, "start")
        try:
            with psycopg.connect(
                host=directory, port=5432, user="test", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run_program("pg_ctl", "-w", "-m", "immediate", "stop")
