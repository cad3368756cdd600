"""One made-up set of sales, written in the layouts that shop and analytics platforms export."""

import csv
import json
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

import ripplerec as rr

NAMES = [
    f"{colour} {thing}" for colour in ("Red", "Grey") for thing in ("mug", "lamp", "rug", "pot")
]


class Line(NamedTuple):
    order: int
    user: int
    time: datetime
    place: int  # within its order, from 1
    item: int
    quantity: int

    sku = property(lambda line: f"K-{line.item}")
    name = property(lambda line: NAMES[line.item])
    email = property(lambda line: f"c{line.user}@example.com")
    serial = property(lambda line: line.order * 10 + line.place)


def orders():
    rng = random.Random(1)
    for order in range(501, 525):
        time = datetime(2024, 5, 1, 9, 15, tzinfo=UTC) + timedelta(hours=29 * (order - 500))
        user, items = rng.randrange(70, 77), rng.sample(range(len(NAMES)), rng.randint(1, 4))
        yield [Line(order, user, time, n, x, rng.randint(1, 3)) for n, x in enumerate(items, 1)]


ORDERS = list(orders())
LINES = [line for order in ORDERS for line in order]


def table(path, rows, above="", below="", **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(above)
        writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}), **dialect)
        writer.writeheader()
        writer.writerows(rows)
        file.write(below)
    return path


def json_lines(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def events_of(data):
    events = data.events
    users, items = data.users.ids.gather(events.user), data.items.ids.gather(events.item)
    return sorted(zip(map(str, users), map(str, items), events.time.tolist(), strict=True))


def check(data, user, item, lines=LINES, days=False, named=True):
    def seconds(time):
        return (time.replace(hour=0, minute=0) if days else time).timestamp()

    assert events_of(data) == sorted((str(user(x)), str(item(x)), seconds(x.time)) for x in lines)
    assert len(data.baskets) == len(ORDERS)
    assert sorted(data.events.quantity.tolist()) == sorted(line.quantity for line in lines)
    if named:
        names = dict(zip(map(str, data.items.ids), data.names, strict=True))
        assert names == {str(item(line)): line.name for line in lines}


def test_amazon_shipments_have_ids_for_orders_shipments_and_lines(tmp_path):
    rows = [
        {
            "amazon-order-id": f"111-{x.order}",
            "merchant-order-id": "",
            "shipment-id": f"S{x.order}",
            "shipment-item-id": f"D{x.serial}",
            "amazon-order-item-id": x.serial,
            "purchase-date": x.time.isoformat(),
            "shipment-date": (x.time + timedelta(days=2)).isoformat(),
            "buyer-email": x.email,
            "buyer-name": "Sam",
            "sku": x.sku,
            "product-name": x.name,
            "quantity-shipped": x.quantity,
        }
        for x in LINES
    ]
    data = rr.read(table(tmp_path / "report.txt", rows, delimiter="\t"))
    check(data, lambda x: x.email, lambda x: x.sku)


def test_etsy_calls_a_line_a_transaction_and_has_few_skus(tmp_path):
    rows = [
        {
            "Sale Date": f"{x.time:%m/%d/%y}",
            "Item Name": x.name,
            "Buyer": f"buyer{x.user}",
            "Quantity": x.quantity,
            "Transaction ID": x.serial,
            "Listing ID": 9000 + x.item,
            "Date Paid": f"{x.time:%m/%d/%Y}",
            "Order ID": x.order,
            "Order Type": "online",
            "SKU": x.sku if x.item < 3 else "",
        }
        for x in LINES
    ]
    data = rr.read(table(tmp_path / "EtsySoldOrderItems.csv", rows))
    check(data, lambda x: f"buyer{x.user}", lambda x: 9000 + x.item, days=True)


def test_square_splits_the_date_from_the_time(tmp_path):
    rows = [
        {
            "Date": f"{x.time:%Y-%m-%d}",
            "Time": f"{x.time:%H:%M:%S}",
            "Time Zone": "UTC",
            "Item": x.name,
            "Qty": f"{x.quantity}.0",
            "Price Point Name": "Regular",
            "SKU": x.sku,
            "Transaction ID": f"T{x.order}",
            "Payment ID": f"P{x.order}",
            "Event Type": "Payment",
            "Customer ID": f"C{x.user}",
            "Customer Name": f"Sam {x.user}",
            "Customer Reference ID": "",
            "Count": x.quantity,
        }
        for x in LINES
    ]
    path = table(tmp_path / "items.csv", rows)
    data = rr.read(path, event_weights={"payment": 1})
    check(data, lambda x: f"C{x.user}", lambda x: x.sku)


def test_ebay_puts_a_summary_above_an_orders_lines_and_notes_below_the_table(tmp_path):
    def row(x, **fields):
        order = {"Sales Record Number": x.order, "Order Number": f"12-{x.order}"}
        return order | {"Buyer Username": f"b_{x.user}", "Sale Date": f"{x.time:%b-%d-%y}"} | fields

    rows = []
    for order in ORDERS:
        rows += [row(order[0], Quantity=sum(x.quantity for x in order))] * (len(order) > 1)
        for x in order:
            item = {"Item Number": 220_000_000_000 + x.item, "Item Title": x.name}
            rows.append(row(x, Quantity=x.quantity, **item, **{"Custom Label": x.sku}))
    below = "\n24,record(s) downloaded,\nSeller ID : someone\n"
    data = rr.read(table(tmp_path / "orders.csv", rows, ",,,,,\n", below, quoting=csv.QUOTE_ALL))
    check(data, lambda x: f"b_{x.user}", lambda x: 220_000_000_000 + x.item, days=True)


def test_odoo_leaves_even_the_orders_number_off_its_later_lines(tmp_path):
    def row(x):
        order = {"Order Reference": f"S{x.order}", "Customer": x.email, "Order Date": x.time}
        line = {"Order Lines/Product": x.name, "Order Lines/Quantity": x.quantity}
        return (order if x.place == 1 else {}) | line

    data = rr.read(table(tmp_path / "sale.order.csv", [*map(row, LINES)]))
    check(data, lambda x: x.email, lambda x: x.name, named=False)


def test_magento_keeps_orders_apart_and_calls_a_line_an_item(tmp_path):
    lines = [
        {
            "item_id": x.serial,
            "order_id": x.order,
            "parent_item_id": "",
            "created_at": x.time,
            "product_id": 30 + x.item,
            "product_type": "simple",
            "sku": x.sku,
            "name": x.name,
            "weight": "0.5000",
            "qty_ordered": f"{x.quantity}.0000",
            "qty_shipped": "0.0000",
        }
        for x in LINES
    ]
    heads = [
        {"entity_id": x.order, "increment_id": f"000{x.order}", "customer_id": x.user}
        for x, *_ in ORDERS
    ]
    path, orders = table(tmp_path / "lines.csv", lines), table(tmp_path / "orders.csv", heads)
    check(rr.read(path, orders=orders), lambda x: x.user, lambda x: 30 + x.item)
    products = [{"sku": f"K-{n}", "name": name} for n, name in enumerate(NAMES)]
    check(rr.read(path, orders=orders, items=products), lambda x: x.user, lambda x: x.sku)


def test_spryker_names_orders_and_customers_by_reference(tmp_path):
    lines = [
        {
            "merchant_order_reference": f"M--{x.order}",
            "product_name": x.name,
            "merchant_order_item_reference": f"i{x.serial}",
            "product_sku": x.sku,
            "quantity": x.quantity,
        }
        for x in LINES
    ]
    heads = [
        {
            "merchant_order_reference": f"M--{x.order}",
            "customer_reference": f"DE--{x.user}",
            "merchant_order_created_at": x.time,
            "merchant_order_updated_at": x.time + timedelta(days=1),
            "email": x.email,
        }
        for x, *_ in ORDERS
    ]
    data = rr.read(table(tmp_path / "a.csv", lines), orders=table(tmp_path / "b.csv", heads))
    check(data, lambda x: f"DE--{x.user}", lambda x: x.sku)


def test_ga4_in_bigquery_nests_items_beside_other_lists(tmp_path):
    def event(order):
        x = order[0]
        return {
            "event_date": f"{x.time:%Y%m%d}",
            "event_timestamp": f"{x.time.timestamp():.0f}000000",
            "event_name": "purchase",
            "event_params": [{"key": "ga_session_id", "value": {"int_value": "1"}}],
            "user_id": f"u{x.user}" if x.user > 73 else None,
            "user_pseudo_id": f"{x.user}.171",
            "user_first_touch_timestamp": "1700000000000000",
            "device": {"category": "mobile", "vendor_id": None},
            "traffic_source": {"name": "(direct)"},
            "ecommerce": {"transaction_id": f"T{x.order}", "total_item_quantity": 9},
            "items": [
                {"item_id": x.sku, "item_name": x.name, "quantity": x.quantity} for x in order
            ],
        }

    events = [*map(event, ORDERS)]
    events.append(events[0] | {"event_name": "first_visit", "items": [], "ecommerce": {}})
    data = rr.read(json_lines(tmp_path / "events.json", events))
    check(data, lambda x: f"u{x.user}" if x.user > 73 else f"session:{x.user}.171", lambda x: x.sku)


def test_segment_names_one_product_in_a_view_and_lists_them_in_an_order(tmp_path):
    def call(x, event, **properties):
        person = {"anonymousId": f"a{x.user}", "userId": f"u{x.user}" if x.order % 5 else None}
        when = {"timestamp": x.time.isoformat(), "receivedAt": "2024-09-01T00:00:00Z"}
        return {"type": "track", "event": event, **person, **when, "properties": properties}

    def product(x):
        return {"product_id": x.item + 30, "sku": x.sku, "name": x.name, "quantity": x.quantity}

    calls = [call(x, "Product Viewed", **product(x)) for x in LINES[:9]]
    for order in ORDERS:
        products = [*map(product, order)]
        calls.append(call(order[0], "Order Completed", order_id=order[0].order, products=products))
    weights = {"Product Viewed": 0.2, "Order Completed": 1}
    for source in (json_lines(tmp_path / "calls.jsonl", calls), calls):
        data = rr.read(source, event_weights=weights)
        check(data, lambda x: f"u{x.user}", lambda x: x.item + 30, LINES[:9] + LINES)


def test_vertex_ai_wraps_each_product_twice(tmp_path):
    def event(order):
        x = order[0]
        return {
            "eventType": "purchase-complete",
            "visitorId": f"v{x.user}",
            "eventTime": f"{x.time:%Y-%m-%dT%H:%M:%S}Z",
            "userInfo": {"userId": f"u{x.user}"} if x.user > 73 else {},
            "productDetails": [{"product": {"id": x.sku}, "quantity": x.quantity} for x in order],
            "purchaseTransaction": {"id": f"T{x.order}", "revenue": 20.5},
        }

    path = json_lines(tmp_path / "events.json", map(event, ORDERS))
    data = rr.read(path, event_weights={"purchase-complete": 1})
    user = {n: f"u{n}" if n > 73 else f"session:v{n}" for n in range(70, 77)}
    check(data, lambda x: user[x.user], lambda x: x.sku, named=False)


def test_mixpanel_keeps_all_but_the_event_among_its_properties(tmp_path):
    def event(x):
        own = {"time": int(x.time.timestamp()), "distinct_id": x.email, "$insert_id": x.serial}
        ours = {"Item": x.sku, "Order ID": x.order, "Quantity": x.quantity}
        return {"event": "Purchase", "properties": own | ours | {"mp_processing_time_ms": 1}}

    data = rr.read(json_lines(tmp_path / "export.jsonl", map(event, LINES)))
    check(data, lambda x: x.email, lambda x: x.sku, named=False)


@pytest.mark.parametrize("parent", ["id:100", "TEE"])
def test_woocommerce_variations_name_their_parent(tmp_path, parent):
    rows = [
        [100, "variable", "TEE", "Tee", "", "Shirts", ""],
        [101, "simple", "CAP", "Cap", "9", "Hats", ""],
        [102, "variation", "TEE-S", "Tee - S", "15", "", parent],
        [103, "variation", "TEE-M", "Tee - M", "17", "", parent],
    ]
    header = ["ID", "Type", "SKU", "Name", "Regular price", "Categories", "Parent"]
    path = table(tmp_path / "products.csv", [dict(zip(header, row, strict=True)) for row in rows])
    data = rr.read([{"user": 1, "item": "TEE-S"}, {"user": 1, "item": "CAP"}], items=path)
    assert data.items.ids.to_list() == ["CAP", "TEE", "TEE-M", "TEE-S"]
    assert data.item_attributes["Categories"].to_list() == ["Hats", "Shirts", "Shirts", "Shirts"]
    assert data.item_attributes["Regular price"].to_list() == [9, None, 17, 15]
