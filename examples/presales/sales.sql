CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT NOT NULL, cents INTEGER NOT NULL, on_hand INTEGER NOT NULL, restock_days INTEGER NOT NULL);
CREATE TABLE quotes (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, sku TEXT NOT NULL REFERENCES products, quantity INTEGER NOT NULL CHECK (quantity > 0), unit_cents INTEGER NOT NULL);
CREATE TABLE leads (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, sku TEXT NOT NULL REFERENCES products, quantity INTEGER NOT NULL, stage TEXT NOT NULL);

INSERT INTO products VALUES
    ('DL-1', 'desk lamp',      3950, 500,  7),
    ('OC-2', 'office chair',  18900, 120, 14),
    ('SD-3', 'standing desk', 45000,   8, 21);
