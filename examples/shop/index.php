<?php
require __DIR__ . '/shop.php';

$uid = current_uid();
$products = query('SELECT * FROM products ORDER BY id')->fetchAll();
?>
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comet Store</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/shop.css">
<script src="/shop.js" defer></script>

<header>
    <h1>Comet Store</h1>
    <?php if ($uid) : ?>
        <p>Customer <?= $uid ?> · <a href="/login.php">Be someone else</a></p>
    <?php else : ?>
        <p><a href="/login.php">Log in</a></p>
    <?php endif ?>
</header>

<main>
    <?php foreach ($products as $product) : ?>
        <form action="/buy.php" method="post">
            <h2><?= htmlspecialchars($product['name']) ?></h2>
            <p><?= htmlspecialchars($product['description']) ?></p>
            <p class="price">$<?= $product['price'] ?> <small><?= number_format($product['stock']) ?> left</small></p>
            <input type="hidden" name="id" value="<?= $product['id'] ?>">
            <input type="hidden" name="num" value="1">
            <button>Buy</button>
            <output></output>
        </form>
    <?php endforeach ?>
</main>
</html>
