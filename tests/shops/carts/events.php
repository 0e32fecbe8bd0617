<?php
// An event stream that stays open for as long as the test stalls it.

header('Content-Type: text/event-stream');
echo "data: open\n\n";
flush();
stall_if_asked('stall_after');
