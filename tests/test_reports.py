"""The Markdown, JSON and HTML reports, and names that try to be more than text."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import pytest
from commandline import CONVNET, ROOT, optimize, refused, run
from harness import save
from markdown_it import MarkdownIt

import graphopt
from graphopt.report import render
from graphopt.report.model import Gate
from graphopt.rewrite import Miss, OpRecord, PassRecord, Rewrite

SCHEMA = json.loads((ROOT / "graphopt/report/schema.json").read_text())
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": float, "boolean": bool}
HOSTILE = "[/b][red]\x1b[2J\x9b\u202e:smile: |`*a*` [l](http://h) </script><img src=x onerror=document.write(6*7)>\n# h"
SPELLED = HOSTILE.encode("unicode_escape").decode()
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_browser = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")


def conforms(data, schema):
    """Checks the part of JSON Schema that the report's uses, and that no key is undocumented."""
    if "$ref" in schema:
        return conforms(data, SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]])
    if "type" not in schema:
        return data in schema.get("enum", [schema.get("const")])
    names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if type(data) not in [TYPES.get(name, type(None)) for name in names]:
        return False
    if "properties" in schema and data is not None:
        same_keys = data.keys() == schema["properties"].keys() >= set(schema["required"])
        return same_keys and all(conforms(value, schema["properties"][key]) for key, value in data.items())
    if isinstance(data, dict):
        return all(conforms(value, schema["additionalProperties"]) for value in data.values())
    return not isinstance(data, list) or all(conforms(item, schema["items"]) for item in data)


@pytest.fixture(scope="module")
def huge():
    """A report with 10,000 rewrites and as many misses, few of them alike."""
    record = PassRecord("many")
    for i in range(10_000):
        removed = (OpRecord(f"op{i}", ("x",), ("a",)), OpRecord("relu", ("a",), (f"y{i}",)))
        record.rewrites.append(Rewrite("fuse", f"y{i}", removed, (OpRecord("fused", ("x",), (f"y{i}",)),), "", None))
        record.missed.append(Miss("fuse", f"z{i}", f"has axis={i % 500}", "net.py:1"))
    report = graphopt.optimize(CONVNET, runtime="builtin").report
    return replace(report, passes=(record,), gates=(Gate("--max-size", True, "fits"),))


@pytest.fixture
def hostile(tmp_path):
    name = json.dumps(HOSTILE)
    program = f"feed {name}: float32[-1,4]\na = assign({name})\nb = tanh(a)\ny = {name}(b)\nfetch y"
    return save(program, tmp_path / "[bold]*m*")[0]


def in_browser(page, folder, script):
    """Open a page, run `script` in it, and return what that gives."""
    probe = f"<script>document.body.textContent = JSON.stringify((() => {{ {script} }})())</script></body>"
    (folder / "page.html").write_text(page.replace("</body>", probe), "utf-8")
    flags = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"]
    command = [BROWSER, *flags, "--dump-dom", (folder / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_json_follows_its_schema_and_the_files(huge, tmp_path):
    optimize(CONVNET, "-o", tmp_path / "out", "--report", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert conforms(report, SCHEMA) and conforms(json.loads(render(huge, "json")), SCHEMA)
    assert not conforms(report | {"ok": 1}, SCHEMA)
    for side, folder in (("before", CONVNET), ("after", tmp_path / "out")):
        assert report[side]["program_bytes"] == (folder / "inference.pdmodel").stat().st_size
        assert report[side]["weight_bytes"] == (folder / "inference.pdiparams").stat().st_size


def test_markdown_stays_short(huge):
    markdown = render(huge, "md")
    assert len(markdown) < 8000 and "many, 20 times: has axis=0 (at net.py:1)" in markdown and "9,970 more" in markdown


def test_names_stay_text_in_the_terminal(hostile, tmp_path):
    outputs = [
        optimize(hostile, "--verbose", "--dry-run").text,
        run("inspect", hostile).text,
        run("diff", hostile, CONVNET, status=1).text,
        run("verify", hostile, CONVNET, "--runtime", "builtin", status=1).text,
        refused(tmp_path, "optimize", hostile, "--runtime", "builtin", "--check-shape", "other:1").strip(),
    ]
    for text in outputs:
        assert text.isprintable() and SPELLED in text
    assert optimize(hostile, "--quiet", "--dump-after", "all").text.isprintable()


def test_names_stay_text_in_markdown(hostile):
    page = MarkdownIt().enable("table").render(graphopt.optimize(hostile, runtime="builtin").render("md"))
    tags = set(re.findall(r"<(\w+)", page))
    assert not tags & {"a", "img", "em", "code", "h1", "script"}
    assert f"<td>{SPELLED}</td>" in unescape(page) and "[bold]*m*" in page


@needs_browser
def test_names_stay_text_in_html(hostile, tmp_path):
    page = graphopt.optimize(hostile, runtime="builtin").render("html")
    script = "return [document.images.length, document.querySelector('article title').textContent]"
    assert in_browser(page, tmp_path, script) == [0, f"a = assign({SPELLED})"]


@needs_browser
def test_html_pages_and_filters_10000_rewrites(huge, tmp_path):
    page = render(huge, "html")
    assert not re.search(r"(src|href)=|url\(|@import", page)
    script = """
        const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
        const seen = { curves: texts(".plot .curve").length, cards: texts("article").length };
        document.getElementById("next").click();
        seen.second = texts("#position")[0];
        const filter = document.getElementById("filter");
        filter.value = "FUSED op9999";
        filter.dispatchEvent(new Event("input"));
        return { ...seen, before: texts(".before .type"), after: texts(".after .type") };
    """
    assert in_browser(page, tmp_path, script) == {
        "curves": 3,
        "cards": 20,
        "second": "21 to 40 of 10000",
        "before": ["op9999", "relu"],
        "after": ["fused"],
    }
