"""`import_file` and `export_file`."""


def rows(db, table="t"):
    return db.execute(f"TABLE {table}").fetchtext()


def types(db, table="t"):
    sql = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    return dict(db.execute(f"{sql} WHERE attrelid = ?::regclass AND attnum > 0", (table,)))
