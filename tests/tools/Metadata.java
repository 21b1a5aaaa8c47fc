import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver says of application.sql: java -cp DRIVER Metadata.java URL USER PASSWORD. */
public class Metadata {
    static final String[] SCHEMAS = {"public", "Audit Log"};
    // Oids and sizes on disk are the server's own.
    static final Set<String> UNSHARED = Set.of("SPECIFIC_NAME", "PAGES", "CARDINALITY");

    interface Question { ResultSet ask() throws SQLException; }

    static void show(String title, Question question) {
        show(title, question, null);
    }

    static void show(String title, Question question, Set<String> only) {
        System.out.println("## " + title);
        try (ResultSet rows = question.ask()) {
            ResultSetMetaData columns = rows.getMetaData();
            List<String> lines = new ArrayList<>();
            while (rows.next()) {
                StringJoiner line = new StringJoiner(" | ");
                for (int i = 1; i <= columns.getColumnCount(); i++) {
                    String name = columns.getColumnLabel(i).toUpperCase();
                    if (!UNSHARED.contains(name) && !name.endsWith("_CAT") && !name.endsWith("_CATALOG")) {
                        line.add(rows.getString(i));
                    }
                }
                if (only == null || only.contains(rows.getString(1))) lines.add(line.toString());
            }
            lines.stream().sorted().forEach(System.out::println);
        } catch (SQLException error) {
            System.out.println("ERROR " + error.getMessage());
        }
    }

    static void describe(Connection db, String query) throws SQLException {
        System.out.println("## " + query);
        try (PreparedStatement statement = db.prepareStatement(query); ResultSet rows = statement.executeQuery()) {
            ResultSetMetaData c = rows.getMetaData();
            for (int i = 1; i <= c.getColumnCount(); i++) {
                System.out.println(List.of(c.getColumnName(i), c.getTableName(i), c.getColumnTypeName(i),
                    c.getColumnClassName(i), c.getPrecision(i), c.getScale(i), c.isNullable(i), c.isAutoIncrement(i)));
            }
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0], arguments[1], arguments[2])) {
            DatabaseMetaData meta = db.getMetaData();
            System.out.println(List.of(meta.getDatabaseMajorVersion(), db.getSchema(), meta.getMaxColumnNameLength(),
                meta.getMaxColumnsInIndex(), meta.getDefaultTransactionIsolation(), db.getTransactionIsolation()));
            System.out.println(new TreeSet<>(List.of(meta.getSQLKeywords().split(","))));
            show("catalogs", meta::getCatalogs, Set.of(db.getCatalog()));
            show("schemas", meta::getSchemas, Set.of("public", "Audit Log", "pg_catalog", "information_schema"));
            show("table types", meta::getTableTypes);
            show("types", meta::getTypeInfo, Set.of("int4", "text", "numeric", "vector", "status", "_status", "_int4", "jsonb"));
            show("client properties", meta::getClientInfoProperties);
            for (String schema : SCHEMAS) {
                show("tables", () -> meta.getTables(null, schema, "%", null));
                show("columns", () -> meta.getColumns(null, schema, "%", "%"));
                show("table privileges", () -> meta.getTablePrivileges(null, schema, "%"));
                show("user types", () -> meta.getUDTs(null, schema, "status", null));
                show("procedures", () -> meta.getProcedures(null, schema, "%"));
            }
            for (String name : List.of("slug", "match_chunks", "in_state", "halves")) {
                show("function", () -> meta.getFunctions(null, "public", name));
                show("its columns", () -> meta.getFunctionColumns(null, "public", name, "%"));
                show("as a procedure", () -> meta.getProcedureColumns(null, "public", name, "%"));
            }
            for (String table : List.of("tenants", "documents", "chunks", "centres")) {
                show("primary key", () -> meta.getPrimaryKeys(null, "public", table));
                show("imported keys", () -> meta.getImportedKeys(null, "public", table));
                show("exported keys", () -> meta.getExportedKeys(null, "public", table));
                show("indexes", () -> meta.getIndexInfo(null, "public", table, false, true));
                show("row identifier", () -> meta.getBestRowIdentifier(null, "public", table, 0, true));
                show("version columns", () -> meta.getVersionColumns(null, "public", table));
                show("column privileges", () -> meta.getColumnPrivileges(null, "public", table, "%"));
                describe(db, "SELECT * FROM " + table + " LIMIT 1");
            }
            show("cross reference", () -> meta.getCrossReference(null, "public", "documents", null, "public", "chunks"));
        }
    }
}
