import { render } from "preact";
import { App } from "./frame/app";
import { redeemCode } from "./frame/sign-in";
import "./styles/index.css";

addEventListener("hashchange", () => void redeemCode());
await redeemCode();
render(<App />, document.body);
