"""Uses the client that openapi-python-client has generated. Prints the KSeF numbers of what it files.

Usage: with_python.py URL KEY, in a folder with the package `sluza_client`, openapi.json, invoice.json and invoice.xml.
"""

import importlib
import json
import sys
from pathlib import Path

from sluza_client import AuthenticatedClient
from sluza_client.api.invoices import convert_invoice, read_invoice_pdf, read_invoice_upo, submit_invoice
from sluza_client.models import ConvertInvoiceTo, InvoiceDocument, InvoiceState, Problem
from sluza_client.types import File

for methods in json.loads(Path("openapi.json").read_bytes())["paths"].values():
    for operation in methods.values():
        group = operation["tags"][0].lower().replace(" ", "_")
        importlib.import_module(f"sluza_client.api.{group}.{operation['operationId']}")

client = AuthenticatedClient(base_url=sys.argv[1], token=sys.argv[2])
document = InvoiceDocument.from_dict(json.loads(Path("invoice.json").read_bytes()))
assert convert_invoice.sync_detailed(client=client, body=document, to=ConvertInvoiceTo.PDF).content.startswith(b"%PDF")

with Path("invoice.xml").open("rb") as xml:
    for body in [document, File(payload=xml)]:
        invoice = submit_invoice.sync(client=client, body=body, wait="60")
        assert invoice.state is InvoiceState.ACCEPTED, invoice
        assert read_invoice_pdf.sync(invoice.id, client=client).payload.read().startswith(b"%PDF")
        assert invoice.ksef_number.encode() in read_invoice_upo.sync(invoice.id, client=client).payload.read()
        print(invoice.ksef_number)

refusal = read_invoice_pdf.sync("unknown", client=client)
assert isinstance(refusal, Problem) and refusal.reason_code == "not_found", refusal
