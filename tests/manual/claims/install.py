from pathlib import Path


def check_commands(reader):
    assert len([*Path("fobos-demo").glob("*.html")]) == 3
    assert {"ascon-128-masked", "default", "lab", "face-off"} <= {
        *reader.printed["fobos list"].split()
    }
    assert reader.results["check_core"][0].passed == 50
