import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import InvalidInputError
from adk_memory_ext.documents.reading import read_document
from adk_memory_ext.documents.sections import BLOCK_CHARS, split_markdown, split_text
from tests.documents.files import POLICY, pdf


@pytest.fixture
def read(tmp_path):
    def read(data, name="policy.md"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_document(tmp_path / name)

    return read


def test_only_real_headings_split_a_document():
    text = (
        "Intro\n\nGuide\n=====\n\n## The `run` [tool](x.md) {#run}\n\n"
        "```sh\n# not a heading\n```\n\n#### Deep\n\n> # quoted\n\n## Closed on Sundays\n"
    )
    assert split_markdown(text) == [
        ("", "Intro"),
        ("Guide > The run tool", "## The `run` [tool](x.md) {#run}\n\n```sh\n# not a heading\n```"),
        ("Guide > The run tool > Deep", "#### Deep\n\n> # quoted"),
        ("Guide > Closed on Sundays", "## Closed on Sundays"),
    ]


def table(rows):
    return "| Part | Price |\n|---|---|\n" + "\n".join(f"| part {n} | {n} euros |" for n in range(rows))


def code(lines):
    return "```python\n" + "\n\n".join(f"    step({n})" for n in range(lines)) + "\n```"


@pytest.mark.parametrize("block", [table(120), code(200)], ids=["table", "code"])
def test_block_that_fits_stays_whole(block):
    prose = "A sentence of prose. " * 70
    sections = split_markdown(f"# Parts\n\n{prose}\n\n{block}\n\n{prose}")
    assert [block in each.text for each in sections] == [False, True, False]


def test_each_piece_of_a_long_table_has_the_header():
    pieces = [each.text.split("\n") for each in split_markdown(table(600))]
    assert len(pieces) > 1
    assert {piece[0] for piece in pieces} == {"| Part | Price |"}
    assert [row for piece in pieces for row in piece[2:]] == table(600).split("\n")[2:]


def test_each_piece_of_a_long_code_block_is_fenced():
    pieces = [each.text for each in split_markdown(code(900))]
    assert len(pieces) > 1
    assert all(piece.startswith("```python\n") and piece.endswith(")\n```") for piece in pieces)


_MARKUP = [
    "\n",
    "\n\n",
    "\n```\n",
    "\n\n| a | b |\n|---|---|\n",
    "\n- ",
    "\n> ",
    " ",
    "\n[a]: b\n",
    "x" * 3_000,
]


@pytest.mark.parametrize("split", [split_markdown, split_text])
@given(pieces=st.lists(st.sampled_from([*_MARKUP, "\n# ", "\n## ", "¤", "¤ " * 900]), max_size=20))
def test_no_word_is_lost_and_sections_are_bounded(split, pieces):
    text = "".join(f" w{n}w " if piece == "¤" else piece for n, piece in enumerate(pieces))
    sections = split(text)
    kept = " ".join(f"{each.heading} {each.text}" for each in sections)
    assert set(re.findall(r"w\d+w", kept)) == set(re.findall(r"w\d+w", text))
    assert all(each.text.strip() and len(each.text) < BLOCK_CHARS + 400 for each in sections)


@pytest.mark.parametrize(
    "data",
    [
        POLICY.encode("utf-8-sig"),
        POLICY.replace("\n", "\r\n").encode("utf-16"),
        POLICY.replace("\n", "\r"),
        "\n\n" + POLICY.replace("\n", "  \n").replace(" ", "\xa0") + "\n\n",
        POLICY.replace("title: Shop policy", '# made by a tool\nTitle: >\n  Shop\n  policy\ntags: [a, "b"]'),
        '+++\ntitle = "Shop policy"\nurl = "https://shop.example/policy"\n+++\n' + POLICY.split("---\n")[2],
    ],
    ids=["bom", "utf-16", "cr", "spaces", "yaml", "toml"],
)
def test_file_as_people_save_it_reads_like_a_clean_one(read, data):
    assert read(data, "POLICY.MD") == read(POLICY)


@pytest.mark.parametrize(
    "opening",
    ["\nWe open at nine\n", "Note: we open at nine.", "# Hours\n\nMonday: open at nine\n", "- open at nine"],
)
def test_rules_at_the_top_are_not_front_matter(read, opening):
    assert "open at nine" in read(f"---\n{opening}\n---\n\nAnd close at five").sections[0].text


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ("", ""),
        ("Last Updated: May\n", ""),
        ("last updated: May\ntitle: Hours\n", "Hours"),
        ("title: {{title}}\n", ""),
        ("title:\tHours\n", "Hours"),
        ("title: Hours: all of them\ntags:\n- a\n", "Hours: all of them"),
    ],
)
def test_front_matter_that_sites_accept_is_left_out(read, fields, title):
    assert read(f"---\n{fields}---\nWe open at nine")[:2] == ([("", "We open at nine")], title)


def test_comments_are_left_out_unless_code_shows_them(read):
    code = "Write `<!-- so -->`\n\n```jsx\n{/* or so */}\n```"
    text = f"import Tabs from './tabs';\n\n{{/* a note\n\n# to editors */}}\n\nOpen<!-- ? --> daily\n\n{code}"
    assert read(text, "a.mdx").sections == [("", f"Open daily\n\n{code}")]


def test_pdf_gives_the_values_of_its_form(read):
    data = pdf("Claim", form={"Name": "Ann Berg", "Insured": "/Yes", "Late": "/Off", "Note": ""})
    assert read(data, "a.pdf").sections[0].text == "Claim\nName: Ann Berg\nInsured: Yes"


def test_pdf_word_that_is_broken_across_lines_is_whole(read):
    data = pdf("Bleed the radia-\ntors by e-\nmail, or e-mail Anglo-\nSaxon Ltd, 3-\n4 times")
    text = "Bleed the radiators by e-mail, or e-mail Anglo-Saxon Ltd, 3-\n4 times"
    assert read(data, "a.pdf").sections[0].text == text


def test_embedded_image_is_left_out(read):
    [section] = read(f"![the plan](data:image/png;base64,{'QUJD' * 9_000}) of the shop").sections
    assert section.text == "![the plan](data:image/png;base64,) of the shop"


@pytest.mark.parametrize("password", [None, ""])
def test_pdf_is_read_by_page(read, password):
    document = read(pdf("Bleed the radiators", "", "Drain it", title="Boiler", password=password), "a.PDF")
    assert document == ([("Page 1", "Bleed the radiators"), ("Page 3", "Drain it")], "Boiler", "", ())


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.md", POLICY.encode("cp1252"), "save it as UTF-8"),
        ("a.txt", b"PK\3\4\0\0\0text", "binary"),
        ("a.txt", "Привет".encode("utf-16-le"), "no BOM"),
        ("a.txt", b"x" * 10_000_001, "over 10 MB"),
        ("a.docx", b"", "convert it"),
        ("a.pdf", pdf("text")[:200], "damaged"),
        ("a.pdf", pdf(""), "scan"),
        ("a.pdf", pdf("text", password="secret"), "password"),
    ],
    ids=range(8),
)
def test_file_that_cannot_be_read_gives_the_cause(read, name, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(data, name)
