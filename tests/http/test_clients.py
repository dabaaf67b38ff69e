"""The published Python clients. Without the test's own URL, each would turn to a public service."""

import asyncio
import base64
import json
import os

import judge0
import pyston
import pytest
import sandbox_fusion
import ultra_piston
import ultra_piston.errors

URL, TOKEN = os.environ["SERVICE_URL"], os.environ["SERVICE_TOKEN"]
PATIENT_MS = 80_000


@pytest.fixture(autouse=True)
def own_urls(monkeypatch):
    for prefix, url in ("JUDGE0_CE", URL), ("JUDGE0_EXTRA_CE", f"{URL}/extra"):
        monkeypatch.setenv(f"{prefix}_ENDPOINT", url)
        monkeypatch.setenv(f"{prefix}_AUTH_HEADERS", json.dumps({"X-Auth-Token": TOKEN}))
    sandbox_fusion.set_endpoint(f"{URL}/t/{TOKEN}")


def test_judge0_runs_with_no_language_or_client_named():
    result = judge0.run(source_code="import numpy; print(numpy.arange(4).sum())")
    assert (result.status, result.stdout) == (judge0.Status.ACCEPTED, "6\n")
    assert result.finished_at >= result.created_at


def test_judge0_runs_test_cases_as_a_batch():
    client = judge0.Client(f"{URL}/t/{TOKEN}")
    code = '#include <stdio.h>\nint main() { int n; scanf("%d", &n); printf("%d", 100 / n); }'
    cases = [("4", "25"), ("5", "21"), ("0", "0")]
    results = judge0.run(client=client, language=judge0.C, source_code=code, test_cases=cases)
    assert [result.status.value for result in results] == [3, 4, 9]


def test_judge0_sends_files_and_polls():
    files = judge0.Filesystem(content=[judge0.File(name="./data/é.txt", content="héllo")])
    sent = judge0.async_run(language=judge0.BASH, source_code="cat data/*", additional_files=files)
    assert judge0.wait(submissions=sent).stdout == "héllo"


def test_ultra_piston():
    client = ultra_piston.PistonClient(base_url=f"{URL}/api/v2/", api_key=TOKEN, rate_limit=0.001)
    assert "c++" in [runtime.language for runtime in client.get_runtimes()]
    assert all(package.installed for package in client.get_packages())
    client.post_packages("python", "3.12.0")
    file = ultra_piston.File(content="print(input() * 2)")
    result = client.post_execute("python3", "3.10.0", file, stdin="ab", run_timeout=PATIENT_MS)
    assert (result.run.code, result.run.output) == (0, "abab\n")
    with pytest.raises(ultra_piston.errors.BadRequestError):
        client.post_execute("cobol", "*", file)


def test_aiopyston():
    async def use():
        client = pyston.PystonClient(api_key=TOKEN, base_url=f"{URL}/api/v2/piston/")
        assert "rust" in await client.languages()
        output = await client.execute(
            "js", [pyston.File("console.log(6 * 7)")], run_timeout=PATIENT_MS
        )
        assert (output.success, str(output)) == (True, "42\n")
        with pytest.raises(pyston.exceptions.ExecutionError, match="runtime is unknown"):
            await client.execute("cobol", [pyston.File("x")])
        await client.close_session()

    asyncio.run(use())


def test_sandbox_fusion_runs_code():
    request = sandbox_fusion.RunCodeRequest(
        code="import shutil; shutil.copy('a', 'b'); print(input())",
        language="python",
        stdin="in",
        files={"a": base64.b64encode(b"\xff").decode()},
        fetch_files=["b"],
        run_timeout=80,
    )
    for result in (
        sandbox_fusion.run_code(request),
        asyncio.run(sandbox_fusion.run_code_async(request)),
    ):
        assert (result.status, result.run_result.stdout, result.files) == (
            "Success",
            "in\n",
            {"b": "/w=="},
        )


def test_sandbox_fusion_tells_a_failed_compile_from_a_failed_run():
    mapping = sandbox_fusion.SummaryMapping(CompileFailed="compile", RunFailed="run")
    for code, summary in ("int main() { x }", "compile"), ("int main() { return 1; }", "run"):
        request = sandbox_fusion.RunCodeRequest(code=code, language="cpp", run_timeout=80)
        assert (
            sandbox_fusion.summary_run_code_result(sandbox_fusion.run_code(request), mapping)
            == summary
        )


def test_sandbox_fusion_runs_a_notebook():
    request = sandbox_fusion.RunJupyterRequest(cells=["a = 6", "print(a * 7)"], total_timeout=80)
    assert [cell.stdout for cell in sandbox_fusion.run_jupyter(request).cells] == ["", "42\n"]
