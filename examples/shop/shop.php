<?php
// What every page of the shop needs: its database, its visitor and its way of answering.

function query(string $sql, array $values = []): PDOStatement
{
    static $db;
    $db ??= new PDO(
        getenv('SHOP_DSN') ?: 'mysql:host=localhost;dbname=shop',
        getenv('SHOP_DB_USER') ?: 'shop',
        getenv('SHOP_DB_PASSWORD') ?: '',
        [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION, PDO::ATTR_PERSISTENT => true]
    );
    $statement = $db->prepare($sql);
    $statement->execute($values);
    return $statement;
}

// Like many old shops, this one believes the cookie. 0 is a visitor who has not logged in.
function current_uid(): int
{
    return max(0, (int) ($_COOKIE['uid'] ?? 0));
}

// The HTTP status is 200 whatever happened. The page's script looks at `code`.
function answer(int $code, string $message, array $more = []): void
{
    header('Content-Type: application/json');
    exit(json_encode(['code' => $code, 'msg' => $message] + $more));
}
