"""Print `N passed, N failed, N skipped` for one `bazel test` run, from its build event file (JSON lines)."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count(events: Path) -> tuple[int, int, int]:
    """Count test cases. A target that failed or did not build, with no failing case to show, counts as one failure."""
    passed = failed = skipped = 0
    for line in events.read_text().splitlines():
        event = json.loads(line)
        if "testResult" in event:
            result = event["testResult"]
            reports = [out["uri"] for out in result.get("testActionOutput", []) if out["name"] == "test.xml"]
            cases = [
                {child.tag for child in case}
                for uri in reports
                for case in ElementTree.parse(unquote(urlparse(uri).path)).iter("testcase")
            ]
            passed += sum(not tags & {"failure", "error", "skipped"} for tags in cases)
            skipped += sum("skipped" in tags for tags in cases)
            failed += sum(bool(tags & {"failure", "error"}) for tags in cases) or int(result["status"] != "PASSED")
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            failed += 1
    return passed, failed, skipped


if __name__ == "__main__":
    print("{} passed, {} failed, {} skipped".format(*count(Path(sys.argv[1]))))
