for (const form of document.forms) {
    form.addEventListener("submit", async (event) => {
        event.preventDefault();
        const body = new URLSearchParams(new FormData(form));
        const reply = await fetch(form.action, { method: "POST", body })
            .then((response) => response.json())
            .catch(() => ({ code: 500, msg: "Something went wrong." }));
        const output = form.querySelector("output");
        output.textContent = reply.msg;
        output.className = reply.code === 200 ? "won" : "lost";
    });
}
