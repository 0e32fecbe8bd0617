<?php
// Lies outside every shop's root, so no request may ever run it.
echo 'outside the root';
