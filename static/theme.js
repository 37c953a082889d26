// Runs before the first paint, so that a dark page never flashes white. The admin site reads the same choice.
{
  const chosen = localStorage.getItem("theme");
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.bsTheme = ["light", "dark"].includes(chosen) ? chosen : system;
}
