import pytest

FIRST_TAB = 'if [[ $funcstack[1] == _slicewright ]]; then _slicewright_completion "$@"; fi'


@pytest.fixture
def use_shell(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda name: monkeypatch.setattr("shellingham.detect_shell", lambda: (name, name))


def test_the_script_that_is_shown_is_the_one_that_is_installed(cli, use_shell, tmp_path):
    use_shell("zsh")
    cli("--install-completion")
    shown = cli("--show-completion").stdout
    assert shown == (tmp_path / ".zfunc/_slicewright").read_text() + "\n"
    assert shown.endswith(f"\n{FIRST_TAB}\n")


def test_another_shell_gets_typers_script_and_leaves_zshs_alone(cli, use_shell, tmp_path):
    for shell in ("zsh", "zsh", "bash"):
        use_shell(shell)
        cli("--install-completion")
    assert (tmp_path / ".zfunc/_slicewright").read_text().count(FIRST_TAB) == 1
    assert cli("--show-completion").stdout.endswith("complete -o default -F _slicewright_completion slicewright\n")
