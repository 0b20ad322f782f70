import subprocess
import sys

import psutil

from tests.support.clients import eventually


def test_a_terminated_eval_leaves_no_proxy_behind(upstream, confdir):
    upstream.on_probe = lambda request: (request.hung_up(30), "No.")[1]
    upstream.say("OK")
    options = ["--model", "never-probed", "--set", f"confdir={confdir}"]
    with subprocess.Popen([sys.executable, "-m", "toolemu", "eval", f"{upstream.url}/v1", *options]) as run:
        assert eventually(lambda: upstream.probes)
        [proxy] = psutil.Process(run.pid).children()
        run.terminate()
    assert not proxy.is_running()
