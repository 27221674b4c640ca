// Uses the types that openapi-typescript has generated. Prints the KSeF number of what it files.
// Usage: node with_typescript.mjs URL KEY

import assert from "node:assert";
import createClient from "openapi-fetch";
import type { paths } from "./sluza.js";

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

const { data: invoice, error } = await client.POST("/v1/invoices", {
  params: { query: { wait: "60" } },
  body: {
    number: "TS/1",
    issue_date: "2026-11-02",
    seller: { nip: "5265877635", name: "Przykład sp. z o.o.", address: { line1: "ul. Polna 1" } },
    buyer: { nip: "7010002139", name: "Młyn Testowy S.A.", address: { line1: "ul. Rzeczna 12" } },
    lines: [{ name: "Wdrożenie", quantity: 2, net_price: "100.00", vat_rate: "23" }],
  },
});
assert(invoice && "state" in invoice && invoice.id, error?.detail);
// @ts-expect-error The states are an enum, which lacks this word.
assert(invoice.state !== "filed");
assert(invoice.state === "accepted");

const params = { path: { id: invoice.id } };
const pdf = await client.GET("/v1/invoices/{id}/pdf", { params, parseAs: "blob" });
assert((await pdf.data?.text())?.startsWith("%PDF"));
console.log(invoice.ksef_number);
