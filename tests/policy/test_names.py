import pytest

from toolemu.core.request import Tool
from toolemu.policy.names import tool_meant_by

NAMES = "read_file write_file list_files get_weather run_shell send_email searchCode upload_photo lock_door"
TOOLS = [Tool(name) for name in NAMES.split()]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("create_file", "write_file"),
        ("file_read", "read_file"),
        ("view_files", "read_file"),
        ("list_file", "list_files"),
        ("get_current_weather", "get_weather"),
        ("weather", "get_weather"),
        ("get_wether", "get_weather"),
        ("wirte_file", "write_file"),
        ("execute_command", "run_shell"),
        ("Bash", "run_shell"),
        ("send_mail", "send_email"),
        ("find_code", "searchCode"),
    ],
)
def test_a_name_that_says_the_same(name, meant):
    assert tool_meant_by(name, TOOLS).name == meant


@pytest.mark.parametrize(
    "name",
    "delete_file append_file copy_file get_weather_history set_weather read_email send_sms unload_photo "
    "unlock_door block_door search_web get run 天气 _".split(),
)
def test_an_invented_tool_is_no_declared_one(name):
    assert tool_meant_by(name, TOOLS) is None


def test_a_name_that_fits_two_tools_means_neither():
    assert tool_meant_by("save_file", [Tool("write_file"), Tool("create_file")]) is None


@pytest.mark.parametrize(
    ("name", "declared"), [("get_cart", "get_car"), ("get_20251", "get_2025"), ("get", "run")]
)
def test_a_short_word_or_a_number_is_never_a_misspelling(name, declared):
    assert tool_meant_by(name, [Tool(declared)]) is None
