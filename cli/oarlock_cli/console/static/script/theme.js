// Not a module, so that it runs before the first paint and the other theme never flashes.
// The choice is in a cookie, which outlasts a change of port. Local storage would not.

{
  const COOKIE = "oarlock-theme";
  const YEAR_SECONDS = 365 * 24 * 3600;
  const root = document.documentElement;

  root.dataset.theme = document.cookie.match(`${COOKIE}=(light|dark)`)?.[1] ?? "system";

  document.addEventListener("DOMContentLoaded", () => {
    const choice = document.getElementById("theme");
    choice.value = root.dataset.theme;
    choice.addEventListener("change", () => {
      root.dataset.theme = choice.value;
      document.cookie = `${COOKIE}=${choice.value}; path=/; max-age=${YEAR_SECONDS}; samesite=strict`;
    });
  });
}
