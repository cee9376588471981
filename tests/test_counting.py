import json

from tools.count_tests import count


def result(report, status):
    outputs = [{"name": "test.xml", "uri": report.as_uri()}]
    return {"id": {"testResult": {}}, "testResult": {"status": status, "testActionOutput": outputs}}


def test_cases_crashes_and_broken_builds_are_counted(tmp_path):
    mixed, empty = tmp_path / "a b.xml", tmp_path / "empty.xml"
    mixed.write_text("<s><testcase/><testcase/><testcase><skipped/></testcase><testcase><failure/></testcase></s>")
    empty.write_text("<s/>")
    events = [
        result(mixed, "FAILED"),
        result(empty, "TIMEOUT"),
        {"id": {"targetCompleted": {}}, "completed": {"success": True}},
        {"id": {"targetCompleted": {}}, "aborted": {}},
    ]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
    assert count(tmp_path / "events") == (2, 3)
