"""A shop with recommendations: customers, products and orders, with uuid and text keys."""

import json
from decimal import Decimal
from uuid import UUID

from benchmarks import targets
from benchmarks.applications import (
    CALLS,
    DIMENSIONS,
    Application,
    Maker,
    moment,
    statement,
    variations,
)

_BRANDS = 50
_STATES = ("paid", "packed", "shipped", "delivered", "delivered", "delivered", "returned")
_TABLES = f"""
    CREATE TABLE brands (code text PRIMARY KEY, name text NOT NULL, active boolean NOT NULL);
    CREATE TABLE products (
        sku text PRIMARY KEY, brand text NOT NULL REFERENCES brands, title text NOT NULL,
        price numeric(10, 2) NOT NULL, attributes jsonb NOT NULL, embedding vector({DIMENSIONS})
    );
    CREATE TABLE customers (
        id uuid PRIMARY KEY, number integer NOT NULL UNIQUE, email text NOT NULL UNIQUE,
        name text NOT NULL
    );
    CREATE TABLE orders (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), customer uuid NOT NULL REFERENCES customers,
        state text NOT NULL, placed timestamptz NOT NULL DEFAULT now()
    );
    CREATE TABLE items (
        purchase uuid REFERENCES orders, line integer, sku text NOT NULL REFERENCES products,
        quantity integer NOT NULL, PRIMARY KEY (purchase, line)
    )"""
_INDEXES = """
    CREATE INDEX ON products USING hnsw (embedding vector_l2_ops);
    CREATE INDEX ON products (price, sku);
    CREATE INDEX ON customers (lower(email));
    CREATE INDEX ON orders (customer, placed DESC);
    CREATE INDEX ON orders (placed, id);
    CREATE INDEX ON orders (placed) WHERE state = 'returned'"""
_PRODUCTS = "products (sku, brand, title, price, attributes, embedding)"
_NEAREST = """
    SELECT p.sku, p.brand, p.title, p.price, p.attributes, p.embedding <-> $1::vector
    FROM products p {} ORDER BY p.embedding <-> $1::vector LIMIT 10"""
_CUSTOMER = "SELECT name, email FROM customers WHERE {} = $1"
_FEED = """
    SELECT o.id, o.state, o.placed{} FROM orders o {} WHERE (o.placed, o.id) < ($1, $2)
    ORDER BY o.placed DESC, o.id DESC LIMIT 20"""
_BUYER = ", c.name", "JOIN customers c ON c.id = o.customer"


def application(size):
    """Return the application with `size` products and customers, and twice as many orders."""
    make = Maker(2)

    def uuids(count):
        return [UUID(bytes=make.random.bytes(16)) for _ in range(count)]

    def products(numbers):
        count = len(numbers)
        titles, vectors = make.texts(count, 5), make.vector_texts(count)
        return [
            (
                *(f"SKU-{n:08}", f"brand-{n % _BRANDS}", title, Decimal(100 + cents) / 100),
                *(json.dumps({"size": "SML"[n % 3], "stars": cents % 5}), vector),
            )
            for n, title, cents, vector in zip(
                numbers, titles, make.picks(50_000, count), vectors, strict=True
            )
        ]

    customers = [(id, n, f"Buyer{n}@example.com", f"Buyer {n}") for n, id in enumerate(uuids(size))]
    buyers = zip(uuids(2 * size), make.picks(size, 2 * size), strict=True)
    orders = [
        (id, customers[buyer][0], _STATES[n % len(_STATES)], moment(n // 2))
        for n, (id, buyer) in enumerate(buyers)
    ]
    rows = {
        "brands (code, name, active)": [
            (f"brand-{n}", f"Brand {n}", n % 2 == 0) for n in range(_BRANDS)
        ],
        _PRODUCTS: products(range(size)),
        "customers (id, number, email, name)": customers,
        "orders (id, customer, state, placed)": orders,
        "items (purchase, line, sku, quantity)": [
            (orders[n // 2][0], n % 2, f"SKU-{product:08}", 1 + n % 3)
            for n, product in enumerate(make.picks(size, 4 * size))
        ],
    }
    some_customers, some_orders, some_products = (
        [table[n] for n in make.picks(len(table))] for table in (customers, orders, rows[_PRODUCTS])
    )
    by_id, by_number, by_email, _ = (
        [(x,) for x in column] for column in zip(*some_customers, strict=True)
    )
    by_order = [(id,) for id, *_ in some_orders]
    pages = [(placed, id) for id, _, _, placed in some_orders]
    look_ups = {
        "Row by uuid": (_CUSTOMER.format("id"), by_id),
        "Row by an expression": (
            "SELECT id, name FROM customers WHERE lower(email) = lower($1)",
            by_email,
        ),
        "Three tables joined by key": (
            "SELECT o.state, i.quantity * p.price, p.title FROM orders o "
            "JOIN items i ON i.purchase = o.id JOIN products p USING (sku) "
            "WHERE o.id = $1 ORDER BY i.line",
            by_order,
        ),
        "20 rows by = ANY": (
            "SELECT sku, title, price FROM products WHERE sku = ANY($1) ORDER BY sku",
            [([f"SKU-{n:08}" for n in make.picks(size, 20)],) for _ in range(CALLS)],
        ),
        "A customer's orders, each with a correlated count": (
            "SELECT id, state, (SELECT count(*) FROM items WHERE purchase = o.id) FROM orders o "
            "WHERE customer = $1 ORDER BY placed DESC, id LIMIT 20",
            by_id,
        ),
        "A keyset page of 20, joined": (_FEED.format(*_BUYER), pages),
        "A keyset page of 20, spelled with OR": (
            "SELECT sku, title, price FROM products WHERE price > $1 OR price = $1 AND sku > $2 "
            "ORDER BY price, sku LIMIT 20",
            [(price, sku) for sku, _, _, price, *_ in some_products],
        ),
        "The oldest 20 of a partial index": (
            "SELECT id, placed FROM orders WHERE state = $1 ORDER BY placed LIMIT 20",
            [("returned",)] * CALLS,
        ),
    }
    reads = _searches(make)
    reads += [statement(name, *parts, targets.FEW_ROWS) for name, parts in look_ups.items()]
    writes = [
        statement(
            "Insert an order",
            "INSERT INTO orders (customer, state) VALUES ($1, 'paid') RETURNING customer",
            by_id,
            targets.PLAIN_WRITE,
        ),
        statement(
            "Update an item",
            "UPDATE items SET quantity = quantity + 1 WHERE purchase = $1 AND line = 0 "
            "RETURNING quantity",
            by_order,
            targets.PLAIN_WRITE,
        ),
        statement(
            "Upsert a product",
            f"INSERT INTO {_PRODUCTS} VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (sku) "
            "DO UPDATE SET title = excluded.title, embedding = excluded.embedding RETURNING title",
            # Each key comes with many vectors, so that a later round changes the row as well.
            products(make.picks(size, 50) * 100),
            targets.VECTOR_WRITE,
        ),
    ]
    keys = {
        "Row by key: text for an integer": [_CUSTOMER.format("email"), by_email],
        "Row by key: a uuid for an integer": [_CUSTOMER.format("id"), by_id],
    }
    of_page = {
        "Keyset page: an expression": [_FEED.format(", upper(o.state)", "")],
        "Keyset page: a key join": [_FEED.format(*_BUYER)],
    }
    cliffs = variations(_CUSTOMER.format("number"), by_number, keys)
    cliffs += variations(_FEED.format("", ""), pages, of_page)
    return Application("Shop", _TABLES, rows, _INDEXES, reads, writes, cliffs)


def _searches(make):
    queries = make.vector_texts(CALLS)
    sizes = [json.dumps({"size": "SML"[n]}) for n in make.picks(3)]
    searches = {
        "Top 10": ("", queries),
        "Top 10 under a price": ("WHERE p.price < $2", queries, [100 + n for n in make.picks(300)]),
        "Top 10 under jsonb @>": ("WHERE p.attributes @> $2::jsonb", queries, sizes),
        "Top 10 through a join": ("JOIN brands b ON b.code = p.brand WHERE b.active", queries),
    }
    return [
        statement(
            name, _NEAREST.format(clause), list(zip(*columns, strict=True)), targets.TOP_10, True
        )
        for name, (clause, *columns) in searches.items()
    ]
