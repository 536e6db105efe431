export const Logo = () => (
  <a class="logo" href="#/">
    <svg viewBox="0 0 16 16" aria-hidden>
      <path d="M3 3h0M8 3h0M13 3h0M3 8h0M8 8h0M3 13h0" />
      <path d="M13 8h0M8 13h0M13 13h0" opacity="0.3" />
    </svg>
    poold
  </a>
);
