// Gradio runs this once for each picker, and supplies `element` and `trigger`.
const part = (selector) => element.querySelector(selector);
let chosen = null;
let resentFor;

function choose(what, caption) {
  chosen = what;
  resentFor = undefined;
  closeCamera();
  part(".chosen").textContent = caption;
  element.querySelectorAll("[data-example]").forEach((button, index) => {
    button.ariaPressed = index === what.example;
  });
  trigger("upload", { ...chosen, again: false });
}

function sendFile(file, name = file.name) {
  if (file.size > part(".picker").dataset.megabytes * 1e6) {
    return choose({ name, content: null }, name);
  }
  const reader = new FileReader();
  reader.onload = () => choose({ name, content: reader.result.split("base64,")[1] ?? "" }, name);
  reader.onerror = () => (part(".chosen").textContent = `The browser could not read ${name}.`);
  reader.readAsDataURL(file);
}

async function openCamera() {
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280 } });
    closeCamera();
    part("video").srcObject = stream;
    part(".picker").classList.add("filming");
  } catch {
    part(".chosen").textContent = "No webcam is available, or the browser may not use it.";
  }
}

function closeCamera() {
  part("video")?.srcObject?.getTracks().forEach((track) => track.stop());
  part(".picker").classList.remove("filming");
}

function takePicture() {
  const video = part("video");
  if (!video.videoWidth) return;
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  canvas.convertToBlob().then((picture) => sendFile(picture, "Webcam picture"));
}

const actions = { open: openCamera, take: takePicture, close: closeCamera };
element.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.example) choose({ example: Number(button.dataset.example) }, "");
  else if (button) actions[button.dataset.camera]();
});
element.addEventListener("change", ({ target }) => {
  if (target.files?.length) sendFile(target.files[0]);
  target.value = ""; // So that the same file, once mended, can be chosen again.
});
element.addEventListener("dragover", (event) => event.preventDefault());
element.addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) sendFile(event.dataTransfer.files[0]);
});
element.addEventListener("resend", ({ detail }) => {
  // A list signals when an option is picked, and again when it loses the focus.
  if (chosen && detail !== resentFor) trigger("upload", { ...chosen, again: true });
  resentFor = detail;
});
// The camera goes off when its tab is left.
new IntersectionObserver(([box]) => box.isIntersecting || closeCamera()).observe(element);
