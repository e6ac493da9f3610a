"""Small documents to load."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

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


def pdf(*pages, title=None, password=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = _dictionary({"/Font": {"/F1": font}})
        page.replace_contents(stream)
    if title:
        writer.add_metadata({"/Title": title})
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def _dictionary(value):
    if isinstance(value, str):
        return NameObject(value)
    return DictionaryObject({NameObject(key): _dictionary(item) for key, item in value.items()})
