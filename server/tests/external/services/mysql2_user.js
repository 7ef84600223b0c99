// Writes and reads the table "orders" through Node's mysql2, and prints the results as JSON.
// Argument: URL
const mysql = require("mysql2/promise");

async function main(uri) {
  const pool = mysql.createPool({ uri, connectionLimit: 1, multipleStatements: true, timezone: "Z" });
  const placed = new Date("2024-02-29T10:00:01.250Z");
  const insert = "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
  const values = (id) => [7, id, true, 1.25, "2024-02-29", placed, "码头 it's", Buffer.from([0, 255])];
  const [prepared] = await pool.execute(insert, values(1));
  const [text] = await pool.query(insert, values(2));

  const select = "SELECT * FROM orders WHERE id >= ? ORDER BY id LIMIT ?";
  const results = {
    inserted: [prepared.affectedRows, text.affectedRows],
    prepared: (await pool.execute(select, [1, 5]))[0],
    text: (await pool.query(select, [1, 5]))[0],
    several: (await pool.query("SELECT 1 AS a; SELECT 2 AS b"))[0],
    error: await pool.execute("SELECT * FROM absent WHERE id = ?", [1]).catch((error) => error.code),
  };
  console.log(JSON.stringify(results));
  await pool.end();
}

main(process.argv[2]);
