<?php
// Cancels an order, unless it has been paid. The file `cancel-is-broken` makes it only say so.

if (isset($_GET['slow'])) {
    usleep(1_100_000);
}
if (!file_exists(state_file('cancel-is-broken'))) {
    $database = database();
    $database->prepare("UPDATE orders SET status = 'cancelled' WHERE id = ? AND status = 'pending'")->execute([$_GET['cancel']]);
}
answer(['cancelled' => true]);
