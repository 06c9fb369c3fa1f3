import yaml

from slicewright.client import simulate

NO_DELAYS = {"form": 0, "teardown": 0, "checkpoint": 0, "restore": 0}


def written(folder, **scenario):
    path = folder / "scenario.yaml"
    path.write_text(
        yaml.safe_dump({"seeds": 1, "fleet": {"accelerator": "v4", "cubes": 4}} | scenario, sort_keys=False)
    )
    return path


def outcomes(folder, **scenario):
    return simulate(written(folder, **scenario), processes=1).outcomes


def figures(folder, **scenario):
    (outcome,) = outcomes(folder, **scenario)
    return outcome.runs[0]
