import re
import shlex
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parent.parent / "README.md").read_text()


def test_the_readmes_commands_and_program_work(shell):
    for folder in ("examples", "tests"):
        (shell.folder / folder).symlink_to(Path(__file__).parent.parent / folder)
    shell.up()
    printed = [shell.run(*shlex.split(line)).stdout for line in re.findall(r"^slicewright (.+)$", README, re.MULTILINE)]
    assert any("the host failed" in text for text in printed)
    (program,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    done = subprocess.run([sys.executable, "-c", program], env=shell.env, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("ACTIVE ['v6e-p0-h")


def test_the_commands_of_the_groups_page_work(shell):
    shell.up("--pod", "v6e")
    page = (Path(__file__).parent.parent / "docs/groups.md").read_text().replace("\\\n", "")
    for line in re.findall(r"^slicewright (.+)$", page, re.MULTILINE):
        shell.run(*shlex.split(line))
    assert [group["status"]["isStable"] for group in shell.json("mig", "list")] == [True, True]
