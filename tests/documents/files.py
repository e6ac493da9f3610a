"""Small documents to load."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, TextStringObject

POLICY = """\
---
title: Shop policy
url: https://shop.example/policy
---
# Orders

## Refunds

Refunds reach your card within 5 working days.

## Shipping

Shipping to Tromsø takes a week.
"""


def pdf(*pages, title=None, password=None, damage=None, form=None):
    """`damage` gives pages, by index, a filter that their content does not fit. `form` is on the last page."""
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    for index, text in enumerate(pages):
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        lines = " 0 -14 Td ".join(f"({line}) Tj" for line in text.split("\n"))
        stream.set_data(f"BT /F1 12 Tf 50 700 Td {lines} ET".encode())
        if index in (damage or {}):
            stream[NameObject("/Filter")] = NameObject(damage[index])
        page[NameObject("/Resources")] = _dictionary({"/Font": {"/F1": font}})
        page.replace_contents(stream)
    for name, value in (form or {}).items():
        field = {"/Subtype": "/Widget", "/FT": "/Tx", "/T": name, "/V": value}
        writer.add_annotation(len(pages) - 1, _dictionary(field))
    if title:
        writer.add_metadata({"/Title": title})
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def _dictionary(value):
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return DictionaryObject({NameObject(key): _dictionary(item) for key, item in value.items()})
