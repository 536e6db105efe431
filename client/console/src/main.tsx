import { render } from "preact";
import "./styles/index.css";

render(<h1>poold</h1>, document.body);
