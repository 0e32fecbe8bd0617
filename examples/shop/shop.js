for (const form of document.forms) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const reply = await fetch(form.action, { method: "POST", body: fieldsOf(form) })
      .then((response) => response.json())
      .catch(() => ({ code: 500, msg: "Something went wrong." }));
    const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
    output.textContent = reply.msg;
    output.className = reply.code === 200 ? "won" : "lost";
  });
}

/** @param {HTMLFormElement} form */
function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}
